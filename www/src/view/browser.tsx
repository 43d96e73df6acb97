// A connected server: its lists on the left, and the chosen item beside them.
import { getDisplayName } from '@modelcontextprotocol/client';
import { useSignal } from '@preact/signals';
import { useRef } from 'preact/hooks';
import { type Item, type Listing, type Session, type Shelf, SHELVES } from '../session.ts';
import { addressOf } from './actions.tsx';
import { ItemPanel } from './item-panel.tsx';
import { Problem, Spinner } from './parts.tsx';
import { ServerCard } from './server-card.tsx';

const TITLES = { tools: 'Tools', resources: 'Resources', prompts: 'Prompts' };
/** A shorter list is taken in at a glance. */
const FILTER_FROM = 9;

const keyOf = (item: Item) => `${item.kind}:${addressOf(item)}`;

/** Makes a row or column of tabs one stop for Tab, within which the arrow keys choose. */
function moveAmongTabs(event: KeyboardEvent & { currentTarget: HTMLElement }): void {
  const tabs = [...event.currentTarget.querySelectorAll<HTMLElement>('[role=tab]')];
  const at = tabs.indexOf(event.target as HTMLElement);
  const moves = { ArrowUp: at - 1, ArrowLeft: at - 1, ArrowDown: at + 1, ArrowRight: at + 1, Home: 0, End: -1 };
  if (!(event.key in moves) || event.altKey) return;
  event.preventDefault();
  const next = tabs.at(moves[event.key as keyof typeof moves] % tabs.length);
  next?.focus();
  next?.click();
}

const tab = (isChosen: boolean) => ({ role: 'tab', 'aria-selected': isChosen, tabIndex: isChosen ? 0 : -1 }) as const;

function NothingChosen({ shelf, listing }: { shelf: Shelf; listing: Listing | undefined }) {
  if (listing?.error) {
    return (
      <div class="panel">
        <Problem title={`The ${shelf} could not be listed`} error={listing.error} />
      </div>
    );
  }
  return (
    <p class="empty" role="status">
      {!listing && <Spinner />}
      {!listing
        ? `Listing ${shelf}…`
        : listing.items.length > 0
          ? 'Nothing matches the filter.'
          : `This server offers no ${shelf}.`}
    </p>
  );
}

export function Browser({ session }: { session: Session }) {
  const shelf = useSignal<Shelf>(SHELVES.find((name) => session.client.getServerCapabilities()?.[name]) ?? 'tools');
  const wanted = useSignal<Partial<Record<Shelf, string>>>({});
  const filter = useSignal('');
  // A panel stays once it has been seen, and so do its arguments and its running call.
  const seen = useRef(new Map<string, Item>()).current;

  const listing = session.listings[shelf.value].value;
  const matches = (item: Item) =>
    `${addressOf(item)} ${getDisplayName(item.of)} ${item.of.description ?? ''}`
      .toLowerCase()
      .includes(filter.value.toLowerCase());
  const items = listing?.items.filter(matches) ?? [];
  const chosen = items.find((item) => keyOf(item) === wanted.value[shelf.value]) ?? items[0];
  if (chosen) seen.set(keyOf(chosen), chosen);

  return (
    <>
      <nav class="sidebar" aria-label="What the server offers">
        <ServerCard session={session} />
        <div class="shelves" role="tablist" aria-label="Lists" onKeyDown={moveAmongTabs}>
          {SHELVES.map((name) => (
            <button {...tab(name === shelf.value)} onClick={() => ([shelf.value, filter.value] = [name, ''])}>
              {TITLES[name]}{' '}
              <small>{session.listings[name].value?.error ? '!' : session.listings[name].value?.items.length}</small>
            </button>
          ))}
        </div>
        {(filter.value || (listing?.items.length ?? 0) >= FILTER_FROM) && (
          <input
            type="search"
            aria-label={`Filter the ${shelf.value}`}
            placeholder="Filter"
            value={filter.value}
            onInput={(event) => (filter.value = event.currentTarget.value)}
          />
        )}
        <div
          class="items"
          role="tablist"
          aria-orientation="vertical"
          aria-label={TITLES[shelf.value]}
          onKeyDown={moveAmongTabs}
        >
          {items.map((item) => (
            <button
              {...tab(item === chosen)}
              onClick={() => (wanted.value = { ...wanted.value, [shelf.value]: keyOf(item) })}
            >
              <span>{getDisplayName(item.of)}</span>{' '}
              {getDisplayName(item.of) !== addressOf(item) && <code>{addressOf(item)}</code>}
            </button>
          ))}
        </div>
      </nav>
      <main>
        {!chosen && <NothingChosen shelf={shelf.value} listing={listing} />}
        {[...seen].map(([key, item]) => (
          <ItemPanel key={key} session={session} item={item} isShown={item === chosen} />
        ))}
      </main>
    </>
  );
}
