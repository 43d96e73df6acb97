// The control for a value that has no members.
import { parseExact } from '../exact-json.ts';
import { type Draft, draftAs, isNumberOrText, LEFT_OUT, NULL, variantForTyped } from './drafts.ts';
import type { Shape, Variant } from './shapes.ts';

export interface ControlProps {
  id: string;
  path: string;
  shape: Shape;
  /** The variant that the draft has, or would have once it is typed in. */
  variant: Variant;
  draft: Draft;
  isRequired: boolean;
  change(draft: Draft): void;
}

const FORMATS = new Map<unknown, string>([
  ['email', 'name@example.com'],
  ['uri', 'https://example.com/'],
  ['date', 'YYYY-MM-DD'],
  ['date-time', 'YYYY-MM-DDThh:mm:ssZ'],
]);
const EMPTY: Partial<Record<Variant['kind'], string>> = { text: 'Empty text: ""', lines: 'Empty list: []' };

/** What is sent for a field that shows no value. */
export function absenceOf({ shape, variant, draft, isRequired }: ControlProps): string | undefined {
  if (draft.sendAs === NULL) return 'null';
  if (draft.sendAs !== LEFT_OUT) return EMPTY[variant.kind];
  if (isRequired) return FORMATS.get(variant.schema.format);
  return shape.default === undefined ? 'Left out' : `Left out; the default is ${JSON.stringify(shape.default)}`;
}

const named = ({ id, path }: ControlProps) => ({ id, name: path, 'aria-describedby': `${id}-help` });

/** Enter submits, as in a one-line field. Shift+Enter breaks the line. */
function submitOnEnter(event: KeyboardEvent & { currentTarget: HTMLTextAreaElement }): void {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.currentTarget.form?.requestSubmit();
}

/** A field that may turn to text while it is typed in is a text box throughout, so that it keeps the focus. */
export const takesOnlyNumbers = (shape: Shape, variant: Variant) =>
  variant.kind === 'number' && !shape.variants.some(({ kind }) => kind === 'text');

export function TextBox(props: ControlProps) {
  const { shape, variant, draft, isRequired, change } = props;
  function type(text: string): void {
    const { kind, label } = variantForTyped(shape, draft, variant, text);
    // Clearing a field that must be sent, or whose default is something else, means that it is to be empty.
    const canBeEmpty = kind in EMPTY && (isRequired || (shape.default ?? null) !== null);
    change(text !== '' || canBeEmpty ? { ...draft, sendAs: label, text } : draftAs(LEFT_OUT));
  }
  const common = {
    ...named(props),
    value: draft.text,
    placeholder: absenceOf(props),
    'aria-required': isRequired,
    onInput: ({ currentTarget: { value } }: { currentTarget: { value: string } }) => type(value),
  };
  // An input of the type "number" hides what it cannot parse, and rounds when it steps.
  if (takesOnlyNumbers(shape, variant)) return <input {...common} autocomplete="off" spellcheck={false} />;
  if (isNumberOrText(variant)) return <textarea {...common} rows={1} onKeyDown={submitOnEnter} />;
  return <textarea {...common} rows={2} class={`tall ${variant.kind === 'json' ? 'code' : ''}`} spellcheck={false} />;
}

export function Switch(props: ControlProps) {
  const { variant, draft, change } = props;
  const toggle = () => change(draftAs(variant.label, String(draft.text !== 'true')));
  return <input {...named(props)} type="checkbox" checked={draft.text === 'true'} onChange={toggle} />;
}

export function Select(props: ControlProps) {
  const { shape, variant, draft, isRequired, change } = props;
  const choose = (value: string) =>
    change(value === LEFT_OUT || value === NULL ? draftAs(value) : draftAs(variant.label, value));
  const leftOut = absenceOf({ ...props, draft: draftAs(LEFT_OUT) });
  return (
    <select
      {...named(props)}
      aria-required={isRequired}
      value={draft.text || draft.sendAs}
      onInput={(event) => choose(event.currentTarget.value)}
    >
      <option value={LEFT_OUT}>{isRequired ? 'Choose…' : leftOut}</option>
      {variant.choices.map(({ json, label }) => (
        <option value={json}>{label}</option>
      ))}
      {shape.isNullable && <option value={NULL}>null</option>}
    </select>
  );
}

export function Checkboxes(props: ControlProps) {
  const { path, variant, draft, change } = props;
  const chosen = [parseExact(draft.text || '[]')].flat().map((value) => JSON.stringify(value));
  function toggle(json: string): void {
    const next = chosen.includes(json) ? chosen.filter((other) => other !== json) : [...chosen, json];
    change(draftAs(variant.label, `[${next.join()}]`));
  }
  return (
    <div class="checkboxes">
      {variant.choices.map(({ json, label }) => (
        <label>
          <input type="checkbox" name={path} checked={chosen.includes(json)} onChange={() => toggle(json)} /> {label}
        </label>
      ))}
      {chosen.length === 0 && <span class="help">{absenceOf(props) ?? (draft.text && EMPTY.lines)}</span>}
    </div>
  );
}
