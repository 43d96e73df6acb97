import { useSignal } from '@preact/signals';
import type { ComponentChildren } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { parseEntered } from '../exact-json.ts';
import { indented, isObject, type JsonObject } from '../json.ts';
import { Problem } from '../view/problem.tsx';
import {
  carriedOver,
  type Draft,
  draftOf,
  emptyDraft,
  FieldError,
  propertiesOf,
  valueOf,
  variantIn,
} from './drafts.ts';
import { Members, SendAs } from './fields.tsx';
import { type Shape, shapeOf } from './shapes.ts';

interface Props {
  schema: unknown;
  /** Offers to write the values as JSON, which is sent unchecked. */
  offersJson?: boolean;
  submit(values: JsonObject): void;
  /** The buttons. */
  children: ComponentChildren;
}

/** Arguments are an object, whatever their schema says. */
function argumentsShape(schema: unknown, offersJson: boolean): Shape {
  const shape = shapeOf(schema, offersJson);
  const variants = shape.variants.filter(
    ({ kind, schema }) =>
      kind === 'object' || (kind === 'map' && (schema.additionalProperties || schema.patternProperties)),
  );
  if (variants.length > 0) return { ...shape, variants, isNullable: false };
  return argumentsShape({ type: 'object', additionalProperties: false }, offersJson);
}

/** When a server changes a schema, what was typed stays in each field that can still hold it. */
function refitted(shape: Shape, last: { shape: Shape; draft: Draft }): Draft {
  const [variant, lastVariant] = [shape.variants[0]!, variantIn(last.shape, last.draft)!];
  const fresh = emptyDraft(variant);
  for (const member of fresh.members) {
    const typed = last.draft.members.find(({ name }) => name === member.name)?.draft;
    const fit = (value: unknown) => draftOf(variant.member(member.name), value);
    member.draft = (typed && carriedOver(lastVariant.member(member.name), typed, fit)) ?? member.draft;
  }
  return fresh;
}

function useDraft(shape: Shape): [Draft, (draft: Draft) => void] {
  const [last, set] = useState(() => ({ shape, draft: emptyDraft(shape.variants[0]!) }));
  const draft = useMemo(() => (last.shape === shape ? last.draft : refitted(shape, last)), [shape, last]);
  return [draft, (next) => set({ shape, draft: next })];
}

function parseObject(text: string): JsonObject {
  const values = parseEntered(text.trim() || '{}');
  if (!isObject(values)) throw new Error('The JSON must be an object');
  return values;
}

/** Throws rather than lose a value that the form has no place for. */
function draftOfArguments(shape: Shape, values: JsonObject): Draft {
  const draft = draftOf(shape, values);
  if (draft) return draft;
  const known = propertiesOf(shape.variants[0]!);
  throw new Error(`The form cannot show this value of "${Object.keys(values).find((name) => !known.includes(name))}"`);
}

export function ArgumentsForm({ schema, offersJson = false, submit, children }: Props) {
  const shape = useMemo(() => argumentsShape(schema, offersJson), [JSON.stringify(schema), offersJson]);
  const [draft, change] = useDraft(shape);
  const variant = variantIn(shape, draft)!;
  /** Set while the JSON is being edited instead of the fields. */
  const json = useSignal<string | null>(null);
  const problem = useSignal<Error | null>(null);
  const form = useRef<HTMLFormElement>(null);

  const read = (isChecked: boolean) =>
    json.value === null ? (valueOf(shape, draft, isChecked) as JsonObject) : parseObject(json.value);
  const attempt = (action: () => void) => (event: Event) => {
    event.preventDefault();
    problem.value = null;
    try {
      action();
    } catch (error) {
      problem.value = error as Error;
      if (error instanceof FieldError)
        form.current?.querySelector<HTMLElement>(`[name="${CSS.escape(error.path)}"]`)?.focus();
    }
  };
  const showFields = attempt(() => {
    if (json.value !== null) change(draftOfArguments(shape, read(false)));
    json.value = null;
  });
  const showJson = attempt(() => (json.value ??= indented(read(false))));

  return (
    <form
      ref={form}
      class="stack"
      onSubmit={attempt(() => submit(read(true)))}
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
          {json.value === null && shape.variants.length > 1 && (
            <SendAs path="" shape={shape} draft={draft} isRequired change={change} />
          )}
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
      ) : variant.kind === 'map' || draft.members.length > 0 ? (
        <Members path="" variant={variant} draft={draft} change={change} />
      ) : (
        offersJson && <p class="muted">This tool names no arguments.</p>
      )}
      {problem.value && <Problem error={problem.value} />}
      <div class="actions">{children}</div>
    </form>
  );
}
