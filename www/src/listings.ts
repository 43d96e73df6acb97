// A server's lists, read to their end. An entry that is of no use is reported, and spoils no other.
import { type Client, METHOD_NOT_FOUND } from './client.ts';
import { ServerError } from './failures.ts';
import { asArray, asObject, asText, type JsonObject } from './json.ts';

export const SHELVES = ['tools', 'resources', 'prompts'] as const;
export type Shelf = (typeof SHELVES)[number];

export interface Item {
  kind: 'tool' | 'resource' | 'template' | 'prompt';
  /** What the server knows it by. */
  address: string;
  title: string;
  definition: JsonObject;
}

export interface Listing {
  items: Item[];
  /** Entries without an address, or with one that an earlier entry has. */
  unusable: unknown[];
  /** Why the list is incomplete. */
  error?: Error;
  fingerprint?: string;
}

const MOST_PAGES = 10_000;

const LISTS = {
  tool: { method: 'tools/list', member: 'tools', addressedBy: 'name' },
  resource: { method: 'resources/list', member: 'resources', addressedBy: 'uri' },
  template: { method: 'resources/templates/list', member: 'resourceTemplates', addressedBy: 'uriTemplate' },
  prompt: { method: 'prompts/list', member: 'prompts', addressedBy: 'name' },
};
const KINDS: Record<Shelf, Item['kind'][]> = {
  tools: ['tool'],
  resources: ['resource', 'template'],
  prompts: ['prompt'],
};

export const keyOf = ({ kind, address }: Item) => `${kind}:${address}`;

/** Tells whether the first page of a shelf's list has changed, in anything but its order. */
export const fingerprint = (shelf: Shelf, page: unknown) =>
  asArray(asObject(page)[shelf])
    .map((entry) => JSON.stringify(entry))
    .sort()
    .join();

async function* pagesOf(client: Client, kind: Item['kind']): AsyncGenerator<JsonObject> {
  const { method, member } = LISTS[kind];
  const cursors = new Set<unknown>();
  for (let cursor: unknown; ;) {
    const page = asObject(await client.request(method, { cursor }));
    yield page;
    if (!Array.isArray(page[member])) throw new Error(`The result of ${method} has no array “${member}”.`);
    cursor = page.nextCursor;
    if (!cursor) return;
    if (cursors.has(cursor)) throw new Error(`The server repeats a cursor of ${method}, so the list has no end.`);
    if (cursors.add(cursor).size >= MOST_PAGES) throw new Error(`The page reads only ${MOST_PAGES} pages of a list.`);
  }
}

async function listKind(client: Client, shelf: Shelf, kind: Item['kind']): Promise<Listing> {
  const listing: Listing = { items: [], unusable: [] };
  const addresses = new Set<string>();
  function add(entry: unknown): void {
    const definition = asObject(entry);
    const address = asText(definition[LISTS[kind].addressedBy]);
    if (address === undefined || addresses.has(address)) return void listing.unusable.push(entry);
    addresses.add(address);
    const names = [definition.title, asObject(definition.annotations).title, definition.name];
    listing.items.push({ kind, address, title: names.map(asText).find(Boolean) ?? address, definition });
  }
  try {
    for await (const page of pagesOf(client, kind)) {
      listing.fingerprint ??= fingerprint(shelf, page);
      asArray(page[LISTS[kind].member]).forEach(add);
    }
  } catch (error) {
    const hasNoTemplates = kind === 'template' && error instanceof ServerError && error.error.code === METHOD_NOT_FOUND;
    if (!hasNoTemplates) listing.error = error as Error;
  }
  return listing;
}

export async function list(client: Client, shelf: Shelf): Promise<Listing> {
  const parts = await Promise.all(KINDS[shelf].map((kind) => listKind(client, shelf, kind)));
  return {
    items: parts.flatMap(({ items }) => items),
    unusable: parts.flatMap(({ unusable }) => unusable),
    error: parts.find(({ error }) => error)?.error,
    fingerprint: parts[0]?.fingerprint,
  };
}
