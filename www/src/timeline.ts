// A bridge's events, as rows for a person to read.
import { signal } from '@preact/signals';
import type { BridgeEvent, JsonRpcMessage } from 'mcp-gangway';

const KEPT_ROWS = 500;

export interface Row {
  id: number;
  at: Date;
  kind: 'toServer' | 'toClient' | 'http' | 'state';
  label: string;
  note?: string;
  status?: string;
  isBad?: boolean;
  ms?: number;
  detail: unknown;
}

const SIGN_IN = {
  waiting: 'Sign-in needed',
  signedIn: 'Signed in',
  refreshed: 'Token renewed',
  failed: 'Sign-in failed',
};

function subjectOf(params: unknown): string | undefined {
  const { name, uri, progress, total } = Object(params) as Record<string, unknown>;
  if (typeof progress === 'number') return typeof total === 'number' ? `${progress}/${total}` : String(progress);
  return [name, uri].find((value) => typeof value === 'string');
}

export class Timeline {
  readonly rows = signal<Row[]>([]);
  /** Requests that have no answer yet, by the direction that it will come from and their id. */
  readonly #waiting = new Map<string, { method: string; since: number }>();
  #count = 0;

  add(event: BridgeEvent): void {
    if (event.type === 'message') {
      for (const message of [event.message].flat()) this.#addMessage(event.direction, message);
    } else if (event.type === 'http') {
      const { method, url, status, durationMs } = event;
      const isBad = status === null || status >= 400;
      const note = new URL(url).pathname;
      this.#push({
        kind: 'http',
        label: method,
        note,
        status: `${status ?? 'failed'}`,
        isBad,
        ms: durationMs,
        detail: event,
      });
    } else if (event.type === 'session') {
      this.#push({ kind: 'state', label: `Session ${event.state}`, note: event.transport, detail: event });
    } else {
      this.#push({ kind: 'state', label: SIGN_IN[event.state], isBad: event.state === 'failed', detail: event });
    }
  }

  #addMessage(kind: 'toServer' | 'toClient', message: JsonRpcMessage): void {
    const { id, method, params, result, error } = message;
    const keyOf = (isFromServer: boolean) => JSON.stringify([isFromServer, id]);
    if (method) {
      if (id !== undefined) this.#waiting.set(keyOf(kind === 'toServer'), { method, since: performance.now() });
      const label = String(method).replace(/^notifications\//, '');
      return this.#push({ kind, label, note: subjectOf(params), detail: message });
    }
    const key = keyOf(kind === 'toClient');
    const request = this.#waiting.get(key);
    this.#waiting.delete(key);
    const isBad = !!error || Object(result).isError === true;
    const ms = request && performance.now() - request.since;
    this.#push({ kind, label: isBad ? 'error' : 'result', note: request?.method, isBad, ms, detail: message });
  }

  #push(row: Omit<Row, 'id' | 'at'>): void {
    this.rows.value = [...this.rows.value.slice(1 - KEPT_ROWS), { ...row, id: this.#count++, at: new Date() }];
  }
}
