// A field for any shape. Objects and lists hold further fields.
import type { ComponentChildren } from 'preact';
import { useId } from 'preact/hooks';
import { asNumber, asText } from '../json.ts';
import { absenceOf, Checkboxes, type ControlProps, Select, Switch, takesOnlyNumbers, TextBox } from './controls.tsx';
import {
  carriedOver,
  constraintsOf,
  type Draft,
  draftAs,
  draftIn,
  emptyDraft,
  initialDraft,
  isNumberOrText,
  LEFT_OUT,
  type Member,
  memberShape,
  NULL,
  pathOf,
  requires,
  variantIn,
} from './drafts.ts';
import type { Shape, Variant } from './shapes.ts';

interface FieldProps extends Omit<ControlProps, 'id' | 'variant'> {
  name: string;
  /** Stands before the control, as a map's key does. */
  children?: ComponentChildren;
  remove?: () => void;
}

const lettersOf = (text: string) => text.toLowerCase().replaceAll(/[\s_-]/g, '');

/** Chooses between a value of each variant, `null`, and none. */
export function SendAs({ path, shape, draft, isRequired, change }: Omit<FieldProps, 'name'>) {
  function choose(sendAs: string): void {
    const variant = shape.variants.find(({ label }) => label === sendAs);
    if (!variant) return change(draftAs(sendAs));
    const last = variantIn(shape, draft);
    if (last && isNumberOrText(last) && isNumberOrText(variant)) return change({ ...draft, sendAs, isChosen: true });
    // Another model of a union starts afresh, since its constant differs.
    const keepsValue = variant.kind !== 'object' || last?.kind === 'json';
    const kept = keepsValue && carriedOver(shape, draft, (value) => draftIn(variant, value));
    change({ ...(kept || emptyDraft(variant)), isChosen: true });
  }
  return (
    <select
      class="send-as"
      name={`${path} as`}
      aria-label="Send as"
      title={`How to send ${path || 'the arguments'}`}
      value={draft.sendAs}
      onInput={(event) => choose(event.currentTarget.value)}
    >
      {(!isRequired || draft.sendAs === LEFT_OUT) && (
        <option value={LEFT_OUT}>{isRequired ? 'not set' : LEFT_OUT}</option>
      )}
      {shape.variants.map(({ label }) => (
        <option>{label}</option>
      ))}
      {shape.isNullable && <option>{NULL}</option>}
    </select>
  );
}

export function Members({ path, variant, draft, change }: Pick<ControlProps, 'path' | 'variant' | 'draft' | 'change'>) {
  const { kind, schema } = variant;
  const { members } = draft;
  const replace = (next: Member[]) => change({ ...draft, members: next });
  function add(): void {
    const shape = variant.member(kind === 'list' ? members.length : '');
    replace([...members, { name: '', draft: initialDraft(shape, true) }]);
  }
  return (
    <div class="fields">
      {members.map((member, index) => {
        const update = (part: Partial<Member>) => replace(members.with(index, { ...member, ...part }));
        return (
          <Field
            name={kind === 'object' ? member.name : `${kind === 'list' ? 'Item' : 'Entry'} ${index + 1}`}
            path={pathOf(path, variant, member, index)}
            shape={memberShape(variant, member, index)}
            draft={member.draft}
            isRequired={kind !== 'object' || requires(variant, member.name)}
            change={(draft) => update({ draft })}
            remove={kind === 'object' ? undefined : () => replace(members.toSpliced(index, 1))}
          >
            {kind === 'map' && (
              <input
                aria-label="Key"
                placeholder="Key"
                value={member.name}
                onInput={(event) => update({ name: event.currentTarget.value })}
              />
            )}
          </Field>
        );
      })}
      {kind !== 'object' && members.length < (asNumber(schema.maxItems) ?? Infinity) && (
        <div class="actions">
          <button type="button" class="small" onClick={add}>
            Add {kind === 'list' ? 'an item' : 'an entry'} to {path || 'the arguments'}
          </button>
          {members.length === 0 && <span class="help">{kind === 'list' ? 'Empty list: []' : 'Empty object: {}'}</span>}
        </div>
      )}
    </div>
  );
}

function Nested(props: ControlProps) {
  const { path, variant, draft, change } = props;
  if (draft.sendAs === variant.label) return <Members {...props} />;
  return (
    <div class="actions">
      <button type="button" class="small" name={path} onClick={() => change(emptyDraft(variant))}>
        Fill in {path}
      </button>
      <span class="help">{absenceOf(props)}</span>
    </div>
  );
}

function controlFor(shape: Shape, { kind, label }: Variant, draft: Draft, isRequired: boolean) {
  switch (kind) {
    case 'boolean': {
      // A checkbox can say neither "left out" nor null.
      const isTwoWay = !shape.isNullable && (isRequired || typeof shape.default === 'boolean');
      return isTwoWay && draft.sendAs === label ? Switch : Select;
    }
    case 'choice':
      return Select;
    case 'choices':
      return Checkboxes;
    case 'list':
    case 'map':
    case 'object':
      return Nested;
    default:
      return TextBox;
  }
}

function Field(props: FieldProps) {
  const { name, path, shape, draft, isRequired, remove, children } = props;
  const id = useId();
  const variant = variantIn(shape, draft) ?? shape.variants[0]!;
  const Control = controlFor(shape, variant, draft, isRequired);
  const isGroup = Control === Nested || Control === Checkboxes;
  const title = shape.title && lettersOf(shape.title) !== lettersOf(name) ? shape.title : undefined;
  const hints = [isRequired && !remove && Control !== Switch && 'required', variant.kind === 'lines' && 'one per line'];
  const hint = hints.filter(Boolean).join(', ');
  const constraints = constraintsOf(variant)
    // Zod gives every integer these bounds.
    .filter(([, limit]) => Math.abs(asNumber(limit) ?? 0) !== Number.MAX_SAFE_INTEGER)
    .map(([keyword, limit]) => `${keyword} ${asText(limit) ?? JSON.stringify(limit)}`);
  const isNarrow = Control === Select || Control === Switch || takesOnlyNumbers(shape, variant);
  return (
    <div
      class={`field ${isNarrow ? 'narrow' : ''} ${Control === Switch ? 'switch' : ''}`}
      {...(isGroup && { role: 'group', 'aria-labelledby': `${id}-label` })}
    >
      <label id={`${id}-label`} for={isGroup ? undefined : id}>
        {name} {title && <span class="title">{title}</span>} {hint && <small>{hint}</small>}
      </label>
      {children}
      <Control {...props} id={id} variant={variant} />
      <div class="field-tools">
        <SendAs {...props} />
        {remove && (
          <button type="button" class="quiet" aria-label={`Remove ${path}`} onClick={remove}>
            ×
          </button>
        )}
      </div>
      <p class="help" id={`${id}-help`}>
        {shape.description} {constraints.length > 0 && <small>{constraints.join(', ')}</small>}
      </p>
    </div>
  );
}
