// How the last use of an item went.
import type { ReadonlySignal } from '@preact/signals';
import { useEffect, useRef } from 'preact/hooks';
import { asNumber, asText, type JsonObject } from '../json.ts';
import type { Answer } from './actions.tsx';
import { Disclosure, duration, Json, Spinner } from './parts.tsx';
import { Problem } from './problem.tsx';

type Progress = ReadonlySignal<JsonObject | undefined>;

export type Run =
  | { state: 'running'; cancel(): void; progress: Progress }
  | { state: 'answered'; ms: number; answer: Answer }
  | { state: 'failed'; ms: number; error: Error }
  | { state: 'cancelled'; ms: number };

const SHOWN_FAULTS = 10;

function verdictOf(run: Run): [tone: string, word: string] {
  if (run.state === 'cancelled') return ['', 'Cancelled'];
  if (run.state !== 'answered' || run.answer.isError) return ['bad', 'Failed'];
  return run.answer.faults.length > 0 ? ['bad', 'Invalid'] : ['good', 'Done'];
}

function Verdict({ run }: { run: Run }) {
  if (run.state === 'running') {
    return (
      <span class="muted">
        <Spinner /> Running
      </span>
    );
  }
  const [tone, word] = verdictOf(run);
  return (
    <span class="muted">
      <span class={`badge ${tone}`}>{word}</span> {duration(run.ms)}
    </span>
  );
}

function ProgressBar({ latest: { value: latest } }: { latest: Progress }) {
  if (!latest) return null;
  const [progress, total] = [asNumber(latest.progress), asNumber(latest.total)];
  return (
    <div class="progress">
      {total ? <progress aria-label="Progress" value={progress} max={total} /> : <progress aria-label="Progress" />}
      <span>{asText(latest.message)}</span>
      <span class="muted">{total ? `${progress} of ${total}` : progress}</span>
    </div>
  );
}

function AnswerView({ answer: { result, isError, faults, parts } }: { answer: Answer }) {
  return (
    <>
      {faults.length > 0 && (
        <div class="problem" role="alert">
          <strong>A client may refuse this result</strong>
          {faults.slice(0, SHOWN_FAULTS).map((fault) => (
            <p>{fault}</p>
          ))}
          {faults.length > SHOWN_FAULTS && <p>And {faults.length - SHOWN_FAULTS} more.</p>}
        </div>
      )}
      <div class={`answer ${isError ? 'bad' : ''}`}>
        {parts.length > 0 ? parts : <p class="muted">The result has no content.</p>}
      </div>
      <Disclosure summary="Result as JSON">
        <Json value={result} />
      </Disclosure>
    </>
  );
}

export function Outcome({ run }: { run: Run }) {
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
      {run.state === 'running' && <ProgressBar latest={run.progress} />}
      {run.state === 'cancelled' && <p class="muted">The server was asked to stop. What it had done stays done.</p>}
      {run.state === 'failed' && <Problem error={run.error} />}
      {run.state === 'answered' && <AnswerView answer={run.answer} />}
    </section>
  );
}
