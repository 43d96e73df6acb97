// What passes between the page and the server, as rows for a person to read.
import { type Signal, signal } from '@preact/signals';
import type { BridgeError, LiveExchange } from './failures.ts';
import { asNumber, asObject, asText, type JsonObject } from './json.ts';
import type { StateEvent } from './worker/messages.ts';

const KEPT_ROWS = 500;
const KEPT_IN_A_FOLD = 100;

export interface Entry {
  at: Date;
  kind: 'toServer' | 'toClient' | 'http' | 'state';
  label: string;
  note?: string;
  status?: string;
  isBad?: boolean;
  ms?: number;
  detail: { json: unknown } | { exchange: LiveExchange };
}

/** A row shows its latest entry. One that folds stands for `count` of them, and holds the last few. */
export interface Row {
  id: number;
  content: Signal<{ entries: Entry[]; count: number }>;
}

const SIGN_IN = {
  waiting: 'Sign-in needed',
  signedIn: 'Signed in',
  refreshed: 'Token renewed',
  failed: 'Sign-in failed',
};

function subjectOf({ name, uri, progress, total }: JsonObject): string | undefined {
  const steps = [progress, total].map(asNumber).filter((step) => step !== undefined);
  return steps.join('/') || (asText(name) ?? asText(uri));
}

const keyOf = (askedBy: 'page' | 'server', id: unknown) => JSON.stringify([askedBy, id]);

export class Timeline {
  readonly rows = signal<Row[]>([]);
  /** Requests that have no answer yet. */
  readonly #waiting = new Map<string, { note: string; since: number }>();
  /** A call's progress is one row, whatever comes between. */
  readonly #progress = new Map<string, Row>();
  /** Checks and retries fold until anything else happens. */
  readonly #repeats = new Map<string, Row>();
  #count = 0;

  clear(): void {
    this.rows.value = [];
  }

  addMessage(kind: 'toServer' | 'toClient', message: JsonObject): void {
    const [method, params, detail] = [asText(message.method), asObject(message.params), { json: message }];
    if (method === undefined) {
      const isBad = !!message.error || asObject(message.result).isError === true;
      const request = this.#answered(kind === 'toClient' ? 'page' : 'server', message.id);
      return this.#add({ kind, label: isBad ? 'error' : 'result', isBad, ...request, detail });
    }
    const entry = { kind, label: method.replace(/^notifications\//, ''), note: subjectOf(params), detail };
    if (method === 'notifications/progress') {
      return this.#fold(this.#progress, keyOf('page', params.progressToken), entry);
    }
    if ('id' in message) {
      const note = `${method} ${entry.note ?? ''}`.trim();
      const askedBy = kind === 'toServer' ? 'page' : 'server';
      this.#waiting.set(keyOf(askedBy, message.id), { note, since: performance.now() });
    }
    this.#add(entry);
  }

  /** Not a message: the server sent no answer. */
  addBridgeError(id: unknown, { code, message }: BridgeError): void {
    const detail = { json: { from: 'mcp-gangway', code, message } };
    this.#add({ kind: 'state', label: 'No answer', isBad: true, ...this.#answered('page', id), detail });
  }

  addExchange(exchange: LiveExchange, isCheck = false): void {
    const { method, url, status, ms, isMcp } = exchange.peek();
    const note = new URL(url).pathname + (isCheck ? ' (check)' : '');
    const offersNoStream = method === 'GET' && status === 405;
    const isBad = typeof status !== 'number' || (status >= 400 && !offersNoStream);
    const entry = {
      kind: 'http',
      label: method,
      note,
      status: String(status),
      isBad,
      ms,
      detail: { exchange },
    } as const;
    if (isCheck || (isMcp && method === 'GET')) this.#fold(this.#repeats, `${method} ${status}`, entry);
    else this.#add(entry);
  }

  addState(event: StateEvent): void {
    const label = event.type === 'session' ? `Session ${event.state}` : SIGN_IN[event.state];
    const note = event.type === 'session' ? event.transport : undefined;
    this.#add({ kind: 'state', label, note, isBad: event.state === 'failed', detail: { json: event } });
  }

  #answered(askedBy: 'page' | 'server', id: unknown): Pick<Entry, 'note' | 'ms'> {
    const key = keyOf(askedBy, id);
    const request = this.#waiting.get(key);
    this.#waiting.delete(key);
    this.#progress.delete(key);
    return request ? { note: request.note, ms: performance.now() - request.since } : {};
  }

  #add(entry: Omit<Entry, 'at'>): void {
    this.#repeats.clear();
    this.#newRow(entry);
  }

  #fold(folds: Map<string, Row>, key: string, entry: Omit<Entry, 'at'>): void {
    const row = folds.get(key);
    if (!row || !this.rows.peek().includes(row)) return void folds.set(key, this.#newRow(entry));
    const { entries, count } = row.content.peek();
    const latest = { ...entry, at: new Date() };
    row.content.value = { entries: [...entries.slice(1 - KEPT_IN_A_FOLD), latest], count: count + 1 };
  }

  #newRow(entry: Omit<Entry, 'at'>): Row {
    const row = { id: this.#count++, content: signal({ entries: [{ ...entry, at: new Date() }], count: 1 }) };
    this.rows.value = [...this.rows.peek().slice(1 - KEPT_ROWS), row];
    return row;
  }
}
