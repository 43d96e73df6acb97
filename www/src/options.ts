// What a person sets beside the address. It may hold secrets, so it belongs to one origin and moves only on request.
import { signal } from '@preact/signals';
import { keptInTab } from './tab-storage.ts';
import type { Target } from './worker/messages.ts';

export interface Settings {
  /** A `Name: value` on each line. */
  headers: string;
  clientId: string;
  scope: string;
}

export interface Entry {
  /** Empty if there was no address yet. */
  origin: string;
  settings: Settings;
}

const BLANK: Settings = { headers: '', clientId: '', scope: '' };
const HEADER = /^\s*([^:\s]+)\s*:(.*)$/;

const linesOf = (headers: string) => headers.split('\n').filter((line) => line.trim());
const nameOf = (line: string) => line.match(HEADER)?.[1];

/** What is set, without the values of headers. */
export const namesOf = ({ headers, clientId, scope }: Settings): string[] => [
  ...linesOf(headers).map((line) => nameOf(line) ?? 'a header'),
  ...(clientId ? ['OAuth client ID'] : []),
  ...(scope ? ['OAuth scopes'] : []),
];

/** Throws if a header is malformed. Its text is not repeated, as it may be a secret. */
export function targetOf(url: URL, { headers, clientId, scope }: Settings): Target {
  const pairs = new Map<string, [string, string]>();
  for (const [index, line] of headers.split('\n').entries()) {
    if (!line.trim()) continue;
    const [, name, value] = line.match(HEADER) ?? [];
    if (!name) throw new Error(`Line ${index + 1} of the headers is not of the form “Name: value”.`);
    if (pairs.has(name.toLowerCase())) throw new Error(`Line ${index + 1} of the headers repeats ${name}.`);
    pairs.set(name.toLowerCase(), [name, value!.trim()]);
  }
  return { url: url.href, headers: Object.fromEntries(pairs.values()), clientId: clientId.trim(), scope: scope.trim() };
}

function additions(before: Settings, after: Settings): Settings {
  const old = new Set(linesOf(before.headers));
  return {
    headers: linesOf(after.headers)
      .filter((line) => !old.has(line))
      .join('\n'),
    clientId: after.clientId === before.clientId ? '' : after.clientId,
    scope: after.scope === before.scope ? '' : after.scope,
  };
}

function overlaid(base: Settings, top: Settings): Settings {
  const replaced = new Set(linesOf(top.headers).map((line) => nameOf(line)?.toLowerCase()));
  const rest = linesOf(base.headers).filter((line) => !replaced.has(nameOf(line)?.toLowerCase()));
  return {
    headers: [...rest, ...linesOf(top.headers)].join('\n'),
    clientId: top.clientId || base.clientId,
    scope: top.scope || base.scope,
  };
}

export class Options {
  /** What survives a reload: of the headers, only that there were some. */
  readonly #remembered = keptInTab<(Entry & { hadHeaders: boolean })[]>('options', []);
  /** Settings with which their origin has been connected to. */
  readonly confirmed = signal<Entry[]>(this.#remembered.peek().filter(({ settings }) => namesOf(settings).length > 0));
  /** Settings that were typed under one address, which then changed. They go nowhere until a person says where. */
  readonly stranded = signal<Entry[]>([]);
  /** Origins whose headers a reload has dropped. */
  readonly dropped = signal(this.#remembered.peek().flatMap(({ origin, hadHeaders }) => (hadHeaders ? [origin] : [])));
  readonly #origin = signal('');
  /** Changes for the present origin that no connection has confirmed yet. */
  readonly #draft = signal<Settings | null>(null);

  get origin(): string {
    return this.#origin.value;
  }

  /** What a connection to the present origin would use. */
  get current(): Settings {
    return this.#draft.value ?? this.#confirmedFor(this.origin);
  }

  /** Follows the address field. */
  moveTo(origin: string): void {
    if (origin === this.origin) return;
    const draft = this.#draft.value;
    if (draft) {
      const settings = additions(this.#confirmedFor(this.origin), draft);
      if (namesOf(settings).length > 0)
        this.stranded.value = [...this.stranded.value, { origin: this.origin, settings }];
      else this.confirm({ origin: this.origin, settings: draft });
    }
    this.#draft.value = null;
    this.#origin.value = origin;
    if (this.stranded.value.length > 0) this.#remember();
  }

  edit(change: Partial<Settings>): void {
    this.#draft.value = { ...this.current, ...change };
    this.dropped.value = this.dropped.value.filter((origin) => origin !== this.origin);
    this.#remember();
  }

  confirm({ origin, settings }: Entry): void {
    const others = this.confirmed.value.filter((entry) => entry.origin !== origin);
    this.confirmed.value = namesOf(settings).length > 0 ? [...others, { origin, settings }] : others;
    if (this.#draft.value === settings) this.#draft.value = null;
    this.#remember();
  }

  /** Moves another origin's settings, or stranded ones, to the present origin. */
  adopt(entry: Entry): void {
    this.forget(entry);
    this.edit(overlaid(this.current, entry.settings));
  }

  forget(entry: Entry): void {
    for (const list of [this.confirmed, this.stranded]) list.value = list.value.filter((other) => other !== entry);
    this.#remember();
  }

  #confirmedFor(origin: string): Settings {
    return this.confirmed.value.find((entry) => entry.origin === origin)?.settings ?? BLANK;
  }

  #remember(): void {
    const atHand = [this.current, ...this.stranded.value.map(({ settings }) => settings)];
    const origins = new Set([this.origin, ...this.confirmed.value.map(({ origin }) => origin)]);
    this.#remembered.value = [...origins].map((origin) => {
      const settings = this.#confirmedFor(origin);
      const hadHeaders = (origin === this.origin ? atHand : [settings]).some(({ headers }) => headers.trim());
      return { origin, settings: { ...settings, headers: '' }, hadHeaders };
    });
  }
}
