// A JSON-RPC client of the bridge in a worker. The official SDK's would round numbers, and drop the malformed
// messages that a server's author has come here to see.
import { type Signal, signal } from '@preact/signals';
import { parseExact } from './exact-json.ts';
import { BridgeError, type LiveExchange, noteExchange, ServerError } from './failures.ts';
import { asObject, asText, type JsonObject } from './json.ts';
import { openSignIn } from './sign-ins.ts';
import type { Timeline } from './timeline.ts';
import type { Exchange, Report, StateEvent, Target, ToWorker } from './worker/messages.ts';

export const METHOD_NOT_FOUND = -32601;

export interface RequestOptions {
  signal?: AbortSignal;
  onProgress?(progress: JsonObject): void;
  /** For the page's own checks: the timeline shows the HTTP request, and not the messages. */
  isQuiet?: boolean;
}

export interface Listener {
  /** Returns nothing for a method that the page does not offer. */
  request(method: string, params: JsonObject, withdrawn: AbortSignal): Promise<JsonObject> | undefined;
  notification(method: string): void;
  state(event: StateEvent): void;
  exchange(exchange: Exchange): void;
  initializeResult(result: unknown): void;
  /** The bridge refused the target, or crashed. */
  failure(error: Error): void;
}

interface Pending extends RequestOptions {
  resolve(result: unknown): void;
  reject(error: Error): void;
  exchange?: LiveExchange;
}

/** Shared by all clients, so that an id means one request in a timeline. */
let nextId = 1;

export class Client {
  readonly #worker = new Worker('worker.js', { type: 'module' });
  readonly #timeline: Timeline;
  readonly #listener: Listener;
  readonly #signIn: ReturnType<typeof openSignIn>;
  readonly #pending = new Map<unknown, Pending>();
  /** The server's requests that await an answer, by their id as JSON. */
  readonly #asked = new Map<string, AbortController>();
  readonly #openExchanges = new Map<string, Signal<Exchange>>();
  readonly #serverErrors = new Set<string>();
  #lastUnanswered: LiveExchange | undefined;
  #isClosed = false;

  constructor(target: Target, timeline: Timeline, listener: Listener) {
    this.#timeline = timeline;
    this.#listener = listener;
    this.#signIn = openSignIn(target.url);
    this.#worker.onerror = () => this.#fail('The bridge could not be loaded. Is the page still being served?');
    this.#worker.onmessage = ({ data: reports }: MessageEvent<Report[]>) => {
      // The bridge may have relayed an error just before the worker saw it in the response.
      for (const report of reports) if (report.type === 'serverError') this.#serverErrors.add(report.message);
      try {
        for (const report of reports) this.#hear(report);
      } catch (error) {
        // Such as JSON that is nested too deeply. Its call would otherwise run for ever.
        this.#fail(`The page could not read a message: ${(error as Error).message}`);
      }
    };
    this.#tell({ type: 'start', target, records: this.#signIn.records });
  }

  get hasPendingRequests(): boolean {
    return this.#pending.size > 0;
  }

  /** An open response would break if the server went away. */
  get hasOpenResponse(): boolean {
    return this.#openExchanges.size > 0;
  }

  /** Resolves to the result, whatever it is. Only a person decides when to give up. */
  request(method: string, params: JsonObject = {}, options: RequestOptions = {}): Promise<unknown> {
    if (this.#isClosed) return Promise.reject(new Error('The connection is closed.'));
    return new Promise((resolve, reject) => {
      const id = nextId++;
      this.#pending.set(id, { ...options, resolve, reject });
      options.signal?.addEventListener('abort', () => {
        if (!this.#pending.delete(id)) return;
        this.notify('notifications/cancelled', { requestId: id, reason: 'Cancelled by the user' });
        reject(new Error('The request was cancelled.'));
      });
      const meta = options.onProgress && { _meta: { progressToken: id } };
      this.#send({ id, method, params: { ...params, ...meta } }, options.isQuiet);
    });
  }

  notify(method: string, params?: JsonObject): void {
    this.#send({ method, params });
  }

  close(reason = new Error('The connection was closed.')): void {
    this.#isClosed = true;
    this.#tell({ type: 'close' });
    for (const question of this.#asked.values()) question.abort();
    for (const { reject } of this.#pending.values()) reject(reason);
    this.#pending.clear();
  }

  #fail(message: string): void {
    if (!this.#isClosed) this.#listener.failure(new Error(message));
  }

  #tell(message: ToWorker): void {
    this.#worker.postMessage(message);
  }

  #send(fields: JsonObject, isQuiet = false): void {
    const message = { jsonrpc: '2.0', ...fields };
    if (!isQuiet) this.#timeline.addMessage('toServer', message);
    this.#tell({ type: 'send', text: JSON.stringify(message) });
  }

  #hear(report: Report): void {
    switch (report.type) {
      case 'message':
        for (const message of [parseExact(report.text)].flat()) this.#receive(asObject(message));
        return;
      case 'exchange':
        return this.#noteExchange(report.exchange);
      case 'initializeResult':
        return this.#isClosed ? undefined : this.#listener.initializeResult(report.result);
      case 'stored':
        return this.#signIn.write(report.key, report.record);
      case 'failed':
        return this.#fail(report.message);
      case 'session':
      case 'signIn':
        if (report.state === 'signedIn') this.#signIn.noteSignedIn();
        this.#timeline.addState(report);
        if (!this.#isClosed) this.#listener.state(report);
    }
  }

  #noteExchange(exchange: Exchange): void {
    const known = this.#openExchanges.get(exchange.id);
    if (known) {
      known.value = exchange;
      this.#openExchanges.delete(exchange.id);
      return;
    }
    const live = signal(exchange);
    if (exchange.isOpen) this.#openExchanges.set(exchange.id, live);
    if (typeof exchange.status !== 'number') this.#lastUnanswered = live;
    const pending = this.#pending.get(exchange.requestId);
    if (pending) pending.exchange = live;
    noteExchange(exchange);
    this.#timeline.addExchange(live, pending?.isQuiet);
    if (!this.#isClosed) this.#listener.exchange(exchange);
  }

  #receive(message: JsonObject): void {
    const method = asText(message.method);
    if (method === undefined) return this.#settle(message);
    this.#timeline.addMessage('toClient', message);
    if (this.#isClosed) return;
    const params = asObject(message.params);
    if ('id' in message) void this.#answer(message.id, method, params);
    else if (method === 'notifications/progress') this.#pending.get(params.progressToken)?.onProgress?.(params);
    else if (method === 'notifications/cancelled') this.#asked.get(JSON.stringify(params.requestId))?.abort();
    else this.#listener.notification(method);
  }

  #settle(answer: JsonObject): void {
    // A server may write the id 1 as 1.0.
    const id = JSON.isRawJSON(answer.id) ? Number(answer.id.rawJSON) : answer.id;
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    const isResult = 'result' in answer && !answer.error;
    const error = isResult ? undefined : this.#errorOf(asObject(answer.error), pending?.exchange);
    if (!pending?.isQuiet) {
      if (error instanceof BridgeError) this.#timeline.addBridgeError(id, error);
      else this.#timeline.addMessage('toClient', answer);
    }
    if (error) pending?.reject(error);
    else pending?.resolve(answer.result);
  }

  /** The bridge's errors have a `data.code`, but so may a server's, such as a gateway's. */
  #errorOf(error: JsonObject, exchange: LiveExchange | undefined): Error {
    const { code, status } = asObject(error.data);
    if (typeof code !== 'string' || this.#serverErrors.has(String(error.message))) {
      return new ServerError(error, exchange);
    }
    // What got no response may have been another request on this one's behalf, as for a new session or a token.
    return new BridgeError(error, code === 'cors' && !status ? this.#lastUnanswered : exchange);
  }

  async #answer(id: unknown, method: string, params: JsonObject): Promise<void> {
    const [key, withdrawal] = [JSON.stringify(id), new AbortController()];
    this.#asked.set(key, withdrawal);
    const result = await this.#listener.request(method, params, withdrawal.signal);
    this.#asked.delete(key);
    if (withdrawal.signal.aborted) return;
    this.#send(result ? { id, result } : { id, error: { code: METHOD_NOT_FOUND, message: 'Method not found' } });
  }
}
