import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Row, Timeline } from '../timeline.ts';
import { Disclosure, duration } from './parts.tsx';

const MARKS = { toServer: ['↑', 'Sent'], toClient: ['↓', 'Received'], http: ['', 'HTTP'], state: ['•', 'State'] };
const clock = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });

function Summary({ row: { kind, at, label, note, status, ms } }: { row: Row }) {
  const [mark, meaning] = MARKS[kind];
  return (
    <>
      <time>{clock.format(at)}</time>
      <span class="mark" role="img" aria-label={meaning}>
        {mark}
      </span>
      <span class="what">
        <b>{label}</b> {note}
      </span>{' '}
      <span class="status">{status}</span> <span class="ms">{ms !== undefined && duration(ms)}</span>
    </>
  );
}

export function TimelinePane({ timeline }: { timeline: Timeline | undefined }) {
  const rows = timeline?.rows.value ?? [];
  const list = useRef<HTMLOListElement>(null);
  // The list follows new rows, unless the reader has scrolled up.
  const shown = list.current;
  const follows = !shown || shown.scrollHeight - shown.scrollTop - shown.clientHeight < 40;
  useLayoutEffect(() => {
    if (follows) list.current?.scrollTo(0, list.current.scrollHeight);
  }, [rows]);
  return (
    <aside class="timeline" aria-label="Timeline">
      <div class="section-head">
        <h2>Timeline</h2>
        <button class="quiet" disabled={rows.length === 0} onClick={() => (timeline!.rows.value = [])}>
          Clear
        </button>
      </div>
      {rows.length === 0 ? (
        <p class="empty">Each message and HTTP request will appear here.</p>
      ) : (
        <ol ref={list}>
          {rows.map((row) => (
            <li key={row.id} class={`${row.kind} ${row.isBad ? 'bad' : ''}`}>
              <Disclosure class="row" summary={<Summary row={row} />} value={row.detail} />
            </li>
          ))}
        </ol>
      )}
    </aside>
  );
}
