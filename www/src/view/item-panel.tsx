// One tool, resource or prompt: what it is, and a form to use it.
import { signal, useSignal } from '@preact/signals';
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks';
import { ArgumentsForm } from '../form/arguments-form.tsx';
import { asObject, asText, type JsonObject } from '../json.ts';
import type { Item } from '../listings.ts';
import type { Session } from '../session.ts';
import { actionFor, ANY_URI } from './actions.tsx';
import { Outcome, type Run } from './outcome.tsx';
import { Disclosure, Json } from './parts.tsx';
import { Problem } from './problem.tsx';

interface Props {
  session: Session;
  item: Item;
  isShown: boolean;
  isListed: boolean;
  onUse(item: Item): void;
}

function Use({ session, item, onUse }: Pick<Props, 'session' | 'item' | 'onUse'>) {
  const action = actionFor(item, session);
  const run = useSignal<Run | null>(null);
  const primary = useRef<HTMLButtonElement>(null);

  async function start(values: JsonObject): Promise<void> {
    if (run.value?.state === 'running') return;
    const [controller, since, progress] = [new AbortController(), performance.now(), signal<JsonObject>()];
    const cancel = () => {
      controller.abort();
      primary.current?.focus();
    };
    run.value = { state: 'running', cancel, progress };
    onUse(item);
    try {
      const onProgress = (latest: JsonObject) => (progress.value = latest);
      const answer = await action.perform(values, { signal: controller.signal, onProgress });
      run.value = { state: 'answered', ms: performance.now() - since, answer };
    } catch (error) {
      const ms = performance.now() - since;
      run.value = controller.signal.aborted
        ? { state: 'cancelled', ms }
        : { state: 'failed', ms, error: error as Error };
    }
  }

  return (
    <>
      <ArgumentsForm schema={action.schema} offersJson={item.kind === 'tool'} submit={start}>
        {/* A button that is really disabled would drop the focus. */}
        <button class="primary" ref={primary} aria-disabled={run.value?.state === 'running'}>
          {action.verb}
        </button>
        {run.value?.state === 'running' && (
          <button type="button" onClick={run.value.cancel}>
            Cancel
          </button>
        )}
      </ArgumentsForm>
      {run.value && <Outcome run={run.value} />}
    </>
  );
}

function Hints({ item: { kind, definition } }: { item: Item }) {
  if (kind !== 'tool') return null;
  const { readOnlyHint, destructiveHint } = asObject(definition.annotations);
  return (
    <>
      {asObject(definition.inputSchema).type !== 'object' && (
        <span class="badge bad">Its inputSchema is not of the type “object”</span>
      )}
      {readOnlyHint === true && <span class="badge">Read-only</span>}
      {!readOnlyHint && destructiveHint === true && <span class="badge bad">Destructive</span>}
      {readOnlyHint === false && !destructiveHint && <span class="badge warn">Makes changes</span>}
    </>
  );
}

export function ItemPanel({ session, item, isShown, isListed, onUse }: Props) {
  // A definition that cannot be used, such as a broken URI template, spoils only its own panel.
  const [error, retry] = useErrorBoundary();
  const tried = useRef(item);
  useEffect(() => {
    if (tried.current !== item) retry();
    tried.current = item;
  }, [item]);
  const description = asText(item.definition.description);
  return (
    <article class="panel" hidden={!isShown}>
      <header>
        <h2>{item.title}</h2>
        <div class="tags">
          <code>{item.address}</code>
          <Hints item={item} />
          {!isListed && <span class="badge warn">No longer listed</span>}
        </div>
        {description && <p class="description">{description}</p>}
        {item !== ANY_URI && (
          <Disclosure summary="Definition">
            <Json value={item.definition} />
          </Disclosure>
        )}
      </header>
      {error ? (
        <Problem title="This definition cannot be used" error={error} />
      ) : (
        <Use session={session} item={item} onUse={onUse} />
      )}
    </article>
  );
}
