// Runs one program of the core: does what it asks for, tells it what happened, and polls it.
import type { Program } from '../generated/gangway.js';
import type { Direction, GatewayEntry } from '../generated/twins.ts';
import { type ErrorCode, fromWire, inCore, isTrap, toWire } from './errors.ts';
import type { Exchange, HttpClient, HttpHandler } from './http.ts';
import type { Platform } from './platform.ts';
import type { BridgeEvent, BridgeOptions, JsonRpcMessage, LogLevel } from './types.ts';

export interface Surroundings extends Pick<BridgeOptions, 'log' | 'onEvent'> {
  http: HttpClient;
  /** Several servers, which the core numbers from 1. */
  servers?: { name: string; http: HttpClient }[];
  now?: Platform['now'];
  onGatewayEntry?(entry: GatewayEntry): void;
  /** Must copy the bytes. Returns false if no more should come until `drained` is called. */
  write?(bytes: Uint8Array): boolean;
}

const LEVELS: LogLevel[] = ['debug', 'info', 'warn', 'prompt'];
const settled = Promise.resolve();
const nothing = () => {};

export class Driver {
  /** The program's result, once it has ended and all that it held is released. */
  readonly done: Promise<unknown>;
  readonly #surroundings: Surroundings;
  readonly #operations = new Map<number, Exchange>();
  #program: Program | undefined;
  #resolve: (result: unknown) => void = nothing;
  #reject: (error: Error) => void = nothing;
  #isScheduled = false;
  #awaitsBatch = false;

  constructor(surroundings: Surroundings, start: (driver: Driver) => Program) {
    this.#surroundings = surroundings;
    this.done = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    this.#program = inCore(() => start(this));
    this.#schedule();
  }

  get isRunning(): boolean {
    return this.#program !== undefined;
  }

  /** Reports on an operation that the host began itself, which the core can then resume and cancel. */
  handler(id: number, exchange?: Exchange): HttpHandler {
    if (exchange) this.#operations.set(id, exchange);
    return new Reporter(this, id, false);
  }

  /** Tells the program something. Reports that come together share one poll, and so one write. */
  tell<T>(report: (program: Program) => T, isFromNetwork = false): T | undefined {
    if (!this.#program) return undefined;
    const outcome = report(this.#program);
    const { afterBatch } = this.#surroundings.http;
    if (!afterBatch || !isFromNetwork || outcome === false) {
      this.#schedule();
    } else if (!this.#awaitsBatch) {
      this.#awaitsBatch = true;
      afterBatch(this.#endBatch);
    }
    return outcome;
  }

  forget(id: number): void {
    this.#operations.delete(id);
  }

  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    void settled.then(this.#poll);
  }

  readonly #endBatch = (): void => {
    this.#awaitsBatch = false;
    this.#poll();
  };

  readonly #poll = (): void => {
    this.#isScheduled = false;
    const program = this.#program;
    if (!program) return;
    try {
      const result: unknown = program.poll();
      if (result === undefined) return;
      this.#release(program);
      this.#resolve(result);
    } catch (thrown) {
      // After a trap the program's memory is in no state to be freed.
      this.#release(isTrap(thrown) ? undefined : program);
      this.#reject(fromWire(thrown));
    }
  };

  #release(program: Program | undefined): void {
    this.#program = undefined;
    program?.free();
    for (const id of this.#operations.keys()) this.cancel(id);
    for (const { http } of [this.#surroundings, ...(this.#surroundings.servers ?? [])]) http.close();
  }

  // The core calls the methods below. None may throw: an exception would skip its clean-up.

  request(id: number, method: string, url: string, headers: string, body: Uint8Array, server: number): void {
    const handler = new Reporter(this, id, true);
    try {
      const { http } = this.#server(server) ?? this.#surroundings;
      this.#operations.set(id, http.send({ method, url, headers, body }, handler));
    } catch (error) {
      handler.fail(error);
    }
  }

  timer(id: number, ms: number): void {
    const timer = setTimeout(() => this.handler(id).end(), ms);
    this.#operations.set(id, { resume: nothing, abort: () => clearTimeout(timer) });
  }

  now(): number {
    return this.#surroundings.now?.() ?? performance.now();
  }

  signal(id: number): AbortSignal {
    const controller = new AbortController();
    this.#operations.set(id, { resume: nothing, abort: () => controller.abort() });
    return controller.signal;
  }

  pollAfter(promise: Promise<unknown>): void {
    const schedule = () => this.#schedule();
    promise.then(schedule, schedule);
  }

  describe(thrown: unknown, code: ErrorCode): unknown {
    return toWire(thrown, code);
  }

  resume(id: number): void {
    // A client may deliver its next chunk from within this call, so it is made outside the core.
    void settled.then(() => this.#operations.get(id)?.resume());
  }

  cancel(id: number): void {
    const operation = this.#operations.get(id);
    this.#operations.delete(id);
    this.#guard(() => operation?.abort());
  }

  write(bytes: Uint8Array): boolean {
    return this.#guard(() => this.#surroundings.write?.(bytes)) ?? true;
  }

  log(level: number, text: string, server: number): void {
    const name = this.#server(server)?.name;
    this.#guard(() => this.#surroundings.log?.(LEVELS[level] ?? 'warn', name ? `${name}: ${text}` : text));
  }

  event(event: BridgeEvent, server = 0): void {
    const name = this.#server(server)?.name;
    if (name) event.server = name;
    this.#guard(() => this.#surroundings.onEvent?.(event));
  }

  message(direction: Direction, json: string): void {
    let parsed: JsonRpcMessage | undefined;
    this.event({
      type: 'message',
      direction,
      length: json.length,
      get message() {
        return (parsed ??= JSON.parse(json) as JsonRpcMessage);
      },
      set message(replacement) {
        parsed = replacement;
      },
    });
  }

  gatewayEntry(entry: GatewayEntry): void {
    this.#guard(() => this.#surroundings.onGatewayEntry?.(entry));
  }

  #server(number: number) {
    return number > 0 ? this.#surroundings.servers?.[number - 1] : undefined;
  }

  #guard<T>(callback: () => T): T | undefined {
    try {
      return callback();
    } catch (error) {
      console.error(error);
      return undefined;
    }
  }
}

class Reporter implements HttpHandler {
  readonly #driver: Driver;
  readonly #id: number;
  readonly #isFromNetwork: boolean;

  constructor(driver: Driver, id: number, isFromNetwork: boolean) {
    this.#driver = driver;
    this.#id = id;
    this.#isFromNetwork = isFromNetwork;
  }

  head(status: number, headers: string): void {
    this.#driver.tell((program) => program.head(this.#id, status, headers), this.#isFromNetwork);
  }

  chunk(bytes: Uint8Array): boolean {
    return this.#driver.tell((program) => program.chunk(this.#id, bytes), this.#isFromNetwork) ?? true;
  }

  end(): void {
    this.#driver.forget(this.#id);
    this.#driver.tell((program) => program.end(this.#id), this.#isFromNetwork);
  }

  fail(error: unknown): void {
    this.#driver.forget(this.#id);
    this.#driver.tell((program) => program.fail(this.#id, toWire(error, 'connection_lost')));
  }
}
