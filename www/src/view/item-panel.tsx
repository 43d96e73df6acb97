// One tool, resource or prompt: what it is, a form to use it, and how the last use went.
import { getDisplayName, type Progress } from '@modelcontextprotocol/client';
import { useSignal } from '@preact/signals';
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks';
import { ArgumentsForm } from '../form/arguments-form.tsx';
import type { Values } from '../form/fields.ts';
import { type Item, PATIENT, type Session } from '../session.ts';
import { actionFor, addressOf, type Answer } from './actions.tsx';
import { Disclosure, duration, Problem, Spinner } from './parts.tsx';

type Run =
  | { state: 'running'; cancel(): void; progress?: Progress }
  | { state: 'answered'; ms: number; answer: Answer }
  | { state: 'failed'; ms: number; error: Error }
  | { state: 'cancelled'; ms: number };

function Verdict({ run }: { run: Run }) {
  if (run.state === 'running') {
    return (
      <span class="muted">
        <Spinner /> Running
      </span>
    );
  }
  const isGood = run.state === 'answered' && !run.answer.isError;
  const [tone, word] = run.state === 'cancelled' ? ['', 'Cancelled'] : isGood ? ['good', 'Done'] : ['bad', 'Failed'];
  return (
    <span class="muted">
      <span class={`badge ${tone}`}>{word}</span> {duration(run.ms)}
    </span>
  );
}

function ProgressBar({ progress: { progress, total, message } }: { progress: Progress }) {
  return (
    <div class="progress">
      {total ? <progress aria-label="Progress" value={progress} max={total} /> : <progress aria-label="Progress" />}
      <span>{message}</span>
      <span class="muted">{total ? `${progress} of ${total}` : progress}</span>
    </div>
  );
}

function Outcome({ run }: { run: Run }) {
  const section = useRef<HTMLElement>(null);
  // A long form would leave the result below the fold.
  useEffect(() => void section.current?.scrollIntoView({ block: 'nearest' }), [run.state]);
  return (
    <section ref={section} class="stack outcome" aria-label="Result">
      <div class="section-head">
        <h3>Result</h3>
        <span role="status">
          <Verdict run={run} />
        </span>
      </div>
      {run.state === 'running' && run.progress && <ProgressBar progress={run.progress} />}
      {run.state === 'cancelled' && <p class="muted">The server was asked to stop. What it had done stays done.</p>}
      {run.state === 'failed' && <Problem error={run.error} />}
      {run.state === 'answered' && (
        <>
          <div class={`answer ${run.answer.isError ? 'bad' : ''}`}>
            {run.answer.parts.length > 0 ? run.answer.parts : <p class="muted">The result has no content.</p>}
          </div>
          <Disclosure summary="Result as JSON" value={run.answer.result} />
        </>
      )}
    </section>
  );
}

function Use({ session, item }: { session: Session; item: Item }) {
  const action = actionFor(item);
  const run = useSignal<Run | null>(null);
  const primary = useRef<HTMLButtonElement>(null);

  async function start(values: Values): Promise<void> {
    if (run.value?.state === 'running') return;
    const [controller, since] = [new AbortController(), performance.now()];
    const cancel = () => {
      controller.abort('Cancelled by the user');
      primary.current?.focus();
    };
    const onprogress = (progress: Progress) => (run.value = { state: 'running', cancel, progress });
    run.value = { state: 'running', cancel };
    try {
      const answer = await action.perform(session.client, values, {
        ...PATIENT,
        signal: controller.signal,
        onprogress,
      });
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

function Hints({ item }: { item: Item }) {
  const hints = item.kind === 'tool' ? item.of.annotations : undefined;
  if (hints?.readOnlyHint) return <span class="badge">Read-only</span>;
  if (hints?.destructiveHint) return <span class="badge bad">Destructive</span>;
  return hints?.readOnlyHint === false ? <span class="badge warn">Makes changes</span> : null;
}

export function ItemPanel({ session, item, isShown }: { session: Session; item: Item; isShown: boolean }) {
  // A definition that cannot be used, such as a broken URI template, spoils only its own panel.
  const [error] = useErrorBoundary();
  return (
    <article class="panel" hidden={!isShown}>
      <header>
        <h2>{getDisplayName(item.of)}</h2>
        <div class="tags">
          <code>{addressOf(item)}</code>
          <Hints item={item} />
        </div>
        {item.of.description && <p class="description">{item.of.description}</p>}
        <Disclosure summary="Definition" value={item.of} />
      </header>
      {error ? <Problem title="This definition cannot be used" error={error} /> : <Use session={session} item={item} />}
    </article>
  );
}
