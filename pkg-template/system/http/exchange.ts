// One request and its response, whichever version of HTTP carries them.
import type { Readable } from 'node:stream';
import type { GangwayError } from '../../core/errors.ts';
import { type Exchange, type HttpHandler, unanswered } from '../../core/http.ts';
import { codingsIn, type Decoder, decodersFor, type Sink } from './decoding.ts';

export interface SocketRequest {
  method: string;
  path: string;
  /** Names in lower case, each followed by its value. */
  headers: string[];
  body: Buffer;
}

/** What a connection of either version tells its pool. */
export interface ConnectionOwner {
  /** Takes back a request that provably has not run. */
  send(exchange: SocketExchange): void;
  /** The origin has refused a request unread, for being in the other version. */
  switchTo(protocol: 'http/1.1' | 'h2'): void;
}

const SPENT: SocketRequest = { method: '', path: '', headers: [], body: Buffer.alloc(0) };

export class SocketExchange implements Exchange {
  request: SocketRequest;
  /** Whether the connection has no more to do for it. */
  isOver = false;
  hasResponse = false;
  /** How often a connection was lost before any of the request was written. */
  falseStarts = 0;
  readonly #handler: HttpHandler;
  #cancel: (() => void) | undefined;
  #sink: Sink;
  #body: Readable | undefined;
  #decoders: Decoder[] = [];
  #lastChunk: Buffer | undefined;

  constructor(request: SocketRequest, handler: HttpHandler) {
    this.request = request;
    this.#handler = this.#sink = handler;
  }

  /**
   * Takes the way to stop it on the connection that now carries it. This is no field, because V8 puts a function
   * that is assigned to one in the old generation, from where it keeps a whole request alive: 30 MiB under load.
   */
  cancelWith(cancel: (() => void) | undefined): void {
    this.#cancel = cancel;
  }

  resume(): void {
    (this.#decoders.at(-1) ?? this.#body)?.resume();
  }

  abort(): void {
    for (const decoder of this.#decoders) decoder.destroy();
    if (this.isOver) return;
    this.isOver = true;
    this.#cancel?.();
  }

  /** Reports the head, and then the body's bytes. The connection says how they end. */
  respond(status: number, headerLines: string, body: Readable): void {
    if (this.isOver) return;
    this.hasResponse = true;
    this.#body = body;
    this.#handler.head(status, headerLines);
    const codings = codingsIn(headerLines);
    if (codings.length > 0) this.#decode(codings, body);
    body.on('data', this.#deliver);
  }

  /** Delivers what has arrived and is still held back. Returns the last bytes of the body so far. */
  flush(): Buffer | undefined {
    const body = this.#body?.off('data', this.#deliver);
    for (let bytes: Buffer | null; (bytes = body?.read());) this.#deliver(bytes);
    return this.#lastChunk;
  }

  /** `surplus` is the part of a body that lay beyond its stated length. */
  end(surplus?: Buffer): void {
    if (this.isOver) return;
    if (surplus) this.#deliver(surplus);
    this.isOver = true;
    // The tables that a Map or Set has outgrown hold their entries until a full collection, and so all that this holds.
    this.#cancel = this.#body = this.#lastChunk = undefined;
    this.request = SPENT;
    this.#sink.end();
  }

  /** The bytes that came before a breakage may be a whole answer, so they go first. */
  fail(error: GangwayError): void {
    if (this.isOver) return;
    this.flush();
    this.isOver = true;
    this.#cancel?.();
    this.#sink.fail(this.hasResponse ? error : unanswered(error, this.request.method));
  }

  readonly #deliver = (bytes: Buffer): void => {
    this.#lastChunk = bytes;
    if (!this.isOver && !this.#sink.chunk(bytes)) this.#body?.pause();
  };

  #decode(codings: string[], body: Readable): void {
    const handler = this.#handler;
    const decoded: Sink = {
      chunk: (bytes) => handler.chunk(bytes),
      end: () => handler.end(),
      fail: (error) => {
        this.abort();
        handler.fail(error);
      },
    };
    this.#decoders = decodersFor(codings, decoded, () => body.resume());
    this.#sink = this.#decoders[0] ?? decoded;
  }
}
