import type { Signal } from '@preact/signals';
import { useId } from 'preact/hooks';
import { asNumber, asText, type Drafts, type Field } from './fields.ts';

interface Props {
  field: Field;
  draft: string;
  change(draft: string): void;
}

const HINTS: Partial<Record<Field['kind'], string>> = { lines: 'one per line', json: 'JSON' };
const FORMATS = new Map<unknown, string>([
  ['email', 'name@example.com'],
  ['uri', 'https://example.com/'],
  ['date', 'YYYY-MM-DD'],
  ['date-time', 'YYYY-MM-DDThh:mm:ssZ'],
]);

/** Enter submits, as in a one-line field. Shift+Enter breaks the line. */
function submitOnEnter(event: KeyboardEvent & { currentTarget: HTMLTextAreaElement }): void {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.currentTarget.form?.requestSubmit();
}

function Control({ field: { kind, schema, choices, isRequired }, draft, change, id }: Props & { id: string }) {
  const named = { id, 'aria-describedby': `${id}-help` };
  const common = {
    ...named,
    value: draft,
    required: isRequired && kind !== 'lines',
    onInput: (event: { currentTarget: { value: string } }) => change(event.currentTarget.value),
  };
  switch (kind) {
    case 'switch':
      return (
        <input {...named} type="checkbox" checked={draft === 'true'} onChange={() => change(`${draft !== 'true'}`)} />
      );
    case 'number': {
      const step = schema.type === 'integer' ? 1 : 'any';
      return (
        <input {...common} type="number" step={step} min={asNumber(schema.minimum)} max={asNumber(schema.maximum)} />
      );
    }
    case 'choice':
      return (
        <select {...common}>
          <option value="">{isRequired ? 'Choose…' : 'Not set'}</option>
          {choices.map(({ json, label }) => (
            <option value={json}>{label}</option>
          ))}
        </select>
      );
    case 'text':
      return (
        <textarea
          {...common}
          rows={1}
          placeholder={FORMATS.get(schema.format) ?? asText(schema.format)}
          onKeyDown={submitOnEnter}
        />
      );
    default:
      return <textarea {...common} rows={2} class={`tall ${kind === 'json' ? 'code' : ''}`} spellcheck={false} />;
  }
}

function Checkboxes({ field, draft, change }: Props) {
  const chosen = [JSON.parse(draft || '[]')].flat().map((value) => JSON.stringify(value));
  function toggle(json: string): void {
    const next = chosen.includes(json) ? chosen.filter((other) => other !== json) : [...chosen, json];
    change(next.length > 0 ? `[${next.join()}]` : '');
  }
  return (
    <div class="checkboxes">
      {field.choices.map(({ json, label }) => (
        <label>
          <input type="checkbox" checked={chosen.includes(json)} onChange={() => toggle(json)} /> {label}
        </label>
      ))}
    </div>
  );
}

function FieldView(props: Props) {
  const { kind, label, isRequired, schema } = props.field;
  const id = useId();
  const hint = [isRequired && kind !== 'switch' && 'required', HINTS[kind]].filter(Boolean).join(', ');
  const caption = (
    <>
      {label} {hint && <small>{hint}</small>}
    </>
  );
  const help = (
    <p class="help" id={`${id}-help`}>
      {asText(schema.description)}
    </p>
  );
  return kind === 'choices' ? (
    <fieldset class="field">
      <legend>{caption}</legend>
      <Checkboxes {...props} />
      {help}
    </fieldset>
  ) : (
    <div class={`field ${kind}`}>
      <label for={id}>{caption}</label>
      <Control {...props} id={id} />
      {help}
    </div>
  );
}

export function FieldList({ fields, drafts }: { fields: Field[]; drafts: Signal<Drafts> }) {
  return (
    <div class="fields">
      {fields.map((field) => (
        <FieldView
          key={field.name}
          field={field}
          draft={drafts.value.get(field.name) ?? ''}
          change={(draft) => (drafts.value = new Map(drafts.value).set(field.name, draft))}
        />
      ))}
    </div>
  );
}
