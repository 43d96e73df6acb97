import { useSignal } from '@preact/signals';
import type { ComponentChildren } from 'preact';
import { Problem } from '../view/parts.tsx';
import { FieldList } from './field-list.tsx';
import { defaultDrafts, draftsOf, fieldsOf, parseJson, type Values, valuesOf } from './fields.ts';

interface Props {
  schema: unknown;
  /** Offers to write the values as JSON, which is sent unchecked. */
  offersJson?: boolean;
  submit(values: Values): void;
  /** The buttons. */
  children: ComponentChildren;
}

function parseObject(text: string): Values {
  const values = parseJson(text.trim() || '{}');
  if (typeof values !== 'object' || !values || Array.isArray(values)) throw new Error('The JSON must be an object');
  return values as Values;
}

export function ArgumentsForm({ schema, offersJson, submit, children }: Props) {
  const fields = fieldsOf(schema);
  const drafts = useSignal(defaultDrafts(fields));
  /** Set while the JSON is being edited instead of the fields. */
  const json = useSignal<string | null>(null);
  const problem = useSignal<Error | null>(null);

  const read = () => (json.value === null ? valuesOf(fields, drafts.value) : parseObject(json.value));
  const attempt = (action: () => void) => (event: Event) => {
    event.preventDefault();
    problem.value = null;
    try {
      action();
    } catch (error) {
      problem.value = error as Error;
    }
  };
  const showFields = attempt(() => {
    if (json.value !== null) [drafts.value, json.value] = [draftsOf(fields, read()), null];
  });
  const showJson = attempt(() => (json.value ??= JSON.stringify(read(), null, 2)));

  return (
    <form
      class="stack"
      onSubmit={attempt(() => submit(read()))}
      onKeyDown={(event) =>
        event.key === 'Enter' &&
        (event.ctrlKey || event.metaKey) &&
        !event.defaultPrevented &&
        event.currentTarget.requestSubmit()
      }
    >
      {offersJson && (
        <div class="section-head">
          <h3>Arguments</h3>
          <div class="segments" role="group" aria-label="Edit the arguments as">
            <button type="button" aria-pressed={json.value === null} onClick={showFields}>
              Form
            </button>
            <button type="button" aria-pressed={json.value !== null} onClick={showJson}>
              JSON
            </button>
          </div>
        </div>
      )}
      {json.value !== null ? (
        <textarea
          class="code tall"
          aria-label="Arguments as JSON"
          rows={6}
          spellcheck={false}
          value={json.value}
          onInput={(event) => (json.value = event.currentTarget.value)}
        />
      ) : fields.length > 0 ? (
        <FieldList fields={fields} drafts={drafts} />
      ) : (
        offersJson && <p class="muted">This tool names no arguments.</p>
      )}
      {problem.value && <Problem error={problem.value} />}
      <div class="actions">{children}</div>
    </form>
  );
}
