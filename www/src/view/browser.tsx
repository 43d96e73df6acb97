// A connected server: its lists on the left, and the chosen item beside them.
import { useSignal } from '@preact/signals';
import { useCallback, useRef } from 'preact/hooks';
import { asText } from '../json.ts';
import { type Item, keyOf, type Listing, type Shelf, SHELVES } from '../listings.ts';
import type { Session } from '../session.ts';
import { ANY_URI } from './actions.tsx';
import { ItemPanel } from './item-panel.tsx';
import { Disclosure, Json, Spinner } from './parts.tsx';
import { Problem } from './problem.tsx';
import { ServerCard } from './server-card.tsx';

const TITLES = { tools: 'Tools', resources: 'Resources', prompts: 'Prompts' };
/** A shorter list is taken in at a glance. */
const FILTER_FROM = 9;

/** The items that match, best first: by exact name, by its start, by a part of it, and by description. */
function matching(items: Item[], filter: string): Item[] {
  const wanted = filter.trim().toLowerCase();
  if (!wanted) return items;
  function rank({ address, title, definition }: Item): number {
    const names = [address.toLowerCase(), title.toLowerCase()];
    return [
      address === filter.trim(),
      names.includes(wanted),
      names.some((name) => name.startsWith(wanted)),
      names.some((name) => name.includes(wanted)),
      !!asText(definition.description)?.toLowerCase().includes(wanted),
    ].indexOf(true);
  }
  return items.filter((item) => rank(item) >= 0).sort((a, b) => rank(a) - rank(b));
}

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

function ListingProblems({ shelf, listing: { error, unusable, items } }: { shelf: Shelf; listing: Listing }) {
  if (!error && unusable.length === 0) return null;
  return (
    <div class="panel listing-problems">
      {error && <Problem title={`The ${shelf} could not ${items.length > 0 ? 'all ' : ''}be listed`} error={error} />}
      {unusable.length > 0 && (
        <div class="problem" role="alert">
          <Disclosure summary={`Entries of the list that lack a name or URI of their own: ${unusable.length}`}>
            <Json value={unusable} />
          </Disclosure>
        </div>
      )}
    </div>
  );
}

function NothingChosen({ shelf, listing }: { shelf: Shelf; listing: Listing | undefined }) {
  if (listing?.error) return null;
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
  const shelf = useSignal<Shelf>(SHELVES.find((name) => session.offers(name)) ?? 'tools');
  const wanted = useSignal<Partial<Record<Shelf, string>>>({});
  const filter = useSignal('');
  // A panel stays once it has been seen, and so do its arguments and its running call.
  const seen = useRef(new Map<string, Item>()).current;
  // An item that has a result stays within reach, even when it leaves the server's list.
  const used = useRef(new Map<string, Shelf>()).current;
  const want = (item: Item | undefined) => (wanted.value = { ...wanted.value, [shelf.value]: item && keyOf(item) });
  const onUse = useCallback((item: Item) => {
    used.set(keyOf(item), shelf.value);
    want(item);
  }, []);

  const listing = session.listings[shelf.value].value;
  const listed = [...(listing?.items ?? []), ...(listing && shelf.value === 'resources' ? [ANY_URI] : [])];
  const listedKeys = new Set(listed.map(keyOf));
  const gone = [...seen].flatMap(([key, item]) =>
    used.get(key) === shelf.value && !listedKeys.has(key) ? [item] : [],
  );
  const items = matching([...listed, ...gone], filter.value);
  const chosen = items.find((item) => keyOf(item) === wanted.value[shelf.value]) ?? items[0];
  if (chosen) seen.set(keyOf(chosen), chosen);

  function search(text: string): void {
    filter.value = text;
    if (text) want(matching([...listed, ...gone], text)[0]);
  }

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
            onInput={(event) => search(event.currentTarget.value)}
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
            <button {...tab(item === chosen)} onClick={() => want(item)}>
              <span>{item.title}</span> {item.title !== item.address && <code>{item.address}</code>}
              {gone.includes(item) && <small>No longer listed</small>}
            </button>
          ))}
        </div>
      </nav>
      <main>
        {listing && <ListingProblems shelf={shelf.value} listing={listing} />}
        {!chosen && <NothingChosen shelf={shelf.value} listing={listing} />}
        {[...seen].map(([key, item]) => (
          <ItemPanel
            key={key}
            session={session}
            item={item}
            isShown={item === chosen}
            isListed={!gone.includes(item)}
            onUse={onUse}
          />
        ))}
      </main>
    </>
  );
}
