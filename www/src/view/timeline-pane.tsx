import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Entry, Row, Timeline } from '../timeline.ts';
import { ExchangeText } from './exchange.tsx';
import { Disclosure, duration, Json } from './parts.tsx';

const MARKS = { toServer: ['↑', 'Sent'], toClient: ['↓', 'Received'], http: ['', 'HTTP'], state: ['•', 'State'] };
const clock = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });

function Summary({ entry: { kind, at, label, note, status, ms }, count }: { entry: Entry; count: number }) {
  const [mark, meaning] = MARKS[kind];
  return (
    <>
      <time>{clock.format(at)}</time>
      <span class="mark" role="img" aria-label={meaning}>
        {mark}
      </span>
      <span class="what">
        <b>{label}</b> {note} {count > 1 && <span class="badge">×{count}</span>}
      </span>{' '}
      <span class="status">{status}</span> <span class="ms">{ms !== undefined && duration(ms)}</span>
    </>
  );
}

function Detail({ entries, count }: { entries: Entry[]; count: number }) {
  const { detail } = entries.at(-1)!;
  if ('exchange' in detail) return <ExchangeText exchange={detail.exchange} />;
  if (count === 1) return <Json value={detail.json} />;
  return (
    <>
      {entries.length < count && <p class="help">The last {entries.length} are kept.</p>}
      <Json value={entries.flatMap(({ detail }) => ('json' in detail ? [detail.json] : []))} />
    </>
  );
}

function RowView({ row }: { row: Row }) {
  const { entries, count } = row.content.value;
  const entry = entries.at(-1)!;
  return (
    <li class={`${entry.kind} ${entry.isBad ? 'bad' : ''}`}>
      <Disclosure class="row" summary={<Summary entry={entry} count={count} />}>
        <Detail entries={entries} count={count} />
      </Disclosure>
    </li>
  );
}

export function TimelinePane({ timeline }: { timeline: Timeline | undefined }) {
  const rows = timeline?.rows.value ?? [];
  const list = useRef<HTMLOListElement>(null);
  // The list follows new rows, unless the reader has scrolled up or is reading the last one.
  const shown = list.current;
  const isAtEnd = !shown || shown.scrollHeight - shown.scrollTop - shown.clientHeight < 40;
  const follows = isAtEnd && !shown?.querySelector('li:last-child > [open]');
  useLayoutEffect(() => {
    if (follows) list.current?.scrollTo(0, list.current.scrollHeight);
  }, [rows]);
  return (
    <aside class="timeline" aria-label="Timeline">
      <div class="section-head">
        <h2>Timeline</h2>
        <button class="quiet" disabled={rows.length === 0} onClick={() => timeline?.clear()}>
          Clear
        </button>
      </div>
      {rows.length === 0 ? (
        <p class="empty">Each message and HTTP request will appear here.</p>
      ) : (
        <ol ref={list}>
          {rows.map((row) => (
            <RowView key={row.id} row={row} />
          ))}
        </ol>
      )}
    </aside>
  );
}
