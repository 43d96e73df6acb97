// A running bridge with callbacks for its two streams. Every interface of the package is built on it.
import { Program } from '../generated/gangway.js';
import type { Driver } from './driver.ts';
import { GangwayError } from './errors.ts';
import type { HttpHandler } from './http.ts';
import { type Destination, launch } from './launch.ts';
import type { Platform } from './platform.ts';

/** The most that the core writes at once; `PIECE` in `src/wasm/output.rs`. */
export const PIECE = 256 * 1024;
const INPUT = 0;
const STOP = 1;

export interface Client {
  /** Must copy the bytes. Returns false if no more should come until `drained` is called. */
  write(bytes: Uint8Array): boolean;
  /** Input is wanted again, after `send` has returned false. */
  resume?(): void;
}

export class Connection {
  /** Settles when the bridge has ended and everything is released. */
  readonly closed: Promise<void>;
  readonly #driver: Driver;
  readonly #input: HttpHandler;
  #isHeard = true;

  /** The platform must have been loaded. */
  constructor(platform: Platform, options: Destination, client: Client) {
    const write = (bytes: Uint8Array) => !this.#isHeard || client.write(bytes);
    this.#driver = launch(platform, options, Program.bridge, write);
    const { signal } = options;
    const resume = () => client.resume?.();
    this.#input = this.#driver.handler(INPUT, { resume, abort: resume });
    const abandon = () => this.abandon();
    signal?.addEventListener('abort', abandon);
    this.closed = this.#driver.done.then(() => {}).finally(() => signal?.removeEventListener('abort', abandon));
  }

  /** Returns false if no more should be sent until the client's `resume` is called. */
  send(bytes: Uint8Array): boolean {
    return this.#input.chunk(bytes);
  }

  /** No more input will come. The bridge ends when the answers are out. */
  end(): void {
    this.#input.end();
  }

  drained(): void {
    this.#driver.tell((program) => program.drained());
  }

  /** Answers what is in flight with `reason`, and ends the session. */
  stop(reason = new GangwayError('closed', 'The bridge was closed.')): void {
    this.#driver.handler(STOP).fail(reason);
  }

  /** Like `stop`, for a client that no longer reads. */
  abandon(): void {
    this.#isHeard = false;
    this.drained();
    this.stop();
  }
}
