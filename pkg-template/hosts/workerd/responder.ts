// One request's two ends: its body on the way into the core, and the response that the core makes.
import type { Driver } from '../../core/driver.ts';
import { headerPairs, type HttpHandler, Pump } from '../../core/http.ts';
import { WorkerEnd } from './link.ts';
import { inLargePieces } from './platform.ts';
import { ClientSocket } from './sockets.ts';

const SMALL_BODY = 256 * 1024;
/** What a slow client leaves here is not counted by the core. */
const BUFFERED_BYTES = 16 * 1024;
const NOTHING = new Uint8Array(0);

export type Forward = (object: string, init: RequestInit) => Promise<Response>;

export class Responder {
  readonly response: Promise<Response>;
  readonly #request: Request;
  readonly #forward: Forward;
  #respond!: (response: Response | Promise<Response>) => void;
  #ids = { body: 0, client: 0 };
  #body: HttpHandler | undefined;
  #client: HttpHandler | undefined;
  #hasResponded = false;
  #isFull = false;
  #stream: ReadableStreamDefaultController<Uint8Array> | undefined;
  #socket: ClientSocket | undefined;
  #driver!: Driver;

  constructor(request: Request, forward: Forward) {
    this.#request = request;
    this.#forward = forward;
    this.response = new Promise((resolve) => {
      this.#respond = (response) => {
        this.#hasResponded = true;
        resolve(response);
      };
    });
  }

  /** Starts feeding the program that has taken this request. */
  connect(driver: Driver): void {
    this.#driver = driver;
    const request = this.#request;
    const pump = new Pump();
    const body = (this.#body = driver.handler(this.#ids.body, { resume: () => pump.resume(), abort() {} }));
    const client = (this.#client = driver.handler(this.#ids.client, { resume() {}, abort: () => this.#abandon() }));
    request.signal.addEventListener('abort', () => client.fail('The client has gone.'));
    if (request.method !== 'POST') return;
    // Reading a small body in one call is much cheaper than through its stream.
    const isSmall = Number(request.headers.get('content-length') ?? Infinity) <= SMALL_BODY;
    const reading = isSmall
      ? request.arrayBuffer().then((bytes) => body.chunk(new Uint8Array(bytes)))
      : pump.run(request.body ? inLargePieces(request.body) : undefined, body);
    reading.then(
      () => body.end(),
      (error: unknown) => body.fail(error),
    );
  }

  /** The core is done with the request, whether or not it has responded. */
  #abandon(): void {
    if (!this.#hasResponded) this.#respond(new Response(null, { status: 500 }));
    this.end();
  }

  // The core calls the methods below. Byte arrays are views of its memory.

  attach(body: number, client: number): void {
    this.#ids = { body, client };
  }

  whole(status: number, headers: string, body: Uint8Array): void {
    this.#respond(new Response(body.length > 0 ? body.slice() : null, { status, headers: headerPairs(headers) }));
  }

  forward(object: string, headers: string, body: Uint8Array, failureHeaders: string, failure: string): void {
    const { method, signal } = this.#request;
    const init = { method, signal, headers: headerPairs(headers), body: body.length > 0 ? body.slice() : null };
    const failed = () => new Response(failure, { status: 502, headers: headerPairs(failureHeaders) });
    this.#respond(this.#forward(object, init).catch(failed));
  }

  open(status: number, lines: string): void {
    const headers = headerPairs(lines);
    if (status === 101 && this.#body && this.#client) {
      this.#socket = new ClientSocket(this.#body, this.#client);
      return this.#respond(new Response(null, { status, headers, ...{ webSocket: this.#socket.theirs } }));
    }
    const source: UnderlyingDefaultSource<Uint8Array> = {
      start: (controller) => void (this.#stream = controller),
      pull: () => {
        if (this.#isFull) this.#client?.chunk(NOTHING);
        this.#isFull = false;
      },
      cancel: () => {
        this.#stream = undefined;
        this.#client?.fail('The client has gone.');
      },
    };
    const body = new ReadableStream(source, { highWaterMark: BUFFERED_BYTES, size: ({ length }) => length });
    this.#respond(new Response(body, { status, headers }));
  }

  link(object: string, headers: string, id: number): WorkerEnd {
    return new WorkerEnd(this.#driver, id, this.#forward(object, { headers: headerPairs(headers) }));
  }

  push(bytes: Uint8Array): boolean {
    if (this.#socket) return this.#socket.send(bytes);
    this.#stream?.enqueue(bytes.slice());
    this.#isFull = (this.#stream?.desiredSize ?? 1) <= 0;
    return !this.#isFull;
  }

  end(): void {
    this.#stream?.close();
    this.#socket?.close();
    this.#stream = this.#socket = undefined;
  }
}
