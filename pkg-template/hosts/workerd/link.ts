// The two ends of the WebSocket between a request of the Worker and its object. `src/gateway/link` says what it is for.
import type { Driver } from '../../core/driver.ts';
import { headerPairs, type HttpHandler } from '../../core/http.ts';
import { type RuntimeSocket, type SocketState, socketPair } from './sockets.ts';

/** An object takes what it is sent at once, so this much unsent means that it is not there to. */
const LARGEST_BACKLOG = 24 << 20;

export class WorkerEnd {
  #socket: RuntimeSocket | undefined;
  #isClosed = false;
  readonly #incoming: HttpHandler;

  /** The operation `id` gets each message. */
  constructor(driver: Driver, id: number, opening: Promise<Response>) {
    const incoming = (this.#incoming = driver.handler(id, { resume() {}, abort: () => this.#close() }));
    const accept = ({ webSocket }: Response & { webSocket?: RuntimeSocket | null }) => {
      if (!webSocket) return incoming.end();
      this.#socket = webSocket;
      webSocket.binaryType = 'arraybuffer';
      webSocket.accept();
      webSocket.addEventListener('message', ({ data }: MessageEvent<ArrayBuffer>) => {
        incoming.chunk(new Uint8Array(data));
      });
      for (const event of ['close', 'error']) webSocket.addEventListener(event, () => this.#end());
      if (this.#isClosed) this.#close();
    };
    opening.then(accept).catch(() => incoming.end());
  }

  send(bytes: Uint8Array): void {
    if (this.#socket?.readyState !== WebSocket.OPEN) return;
    if (this.#socket.bufferedAmount > LARGEST_BACKLOG) this.#end();
    else this.#socket.send(bytes.slice());
  }

  #end(): void {
    this.#close();
    this.#incoming.end();
  }

  #close(): void {
    this.#isClosed = true;
    if (this.#socket && this.#socket.readyState !== WebSocket.CLOSED) this.#socket.close(1000);
    this.#socket = undefined;
  }
}

/** To the core it is a request and its response. The runtime keeps the socket open while the object hibernates. */
export class ObjectEnd {
  /** Set when the core has accepted a new link. */
  response: Response | undefined;
  #socket: RuntimeSocket | undefined;
  #id = 0;
  #incoming: HttpHandler | undefined;
  readonly #state: SocketState;

  /** `socket` is one that an earlier program has left open. */
  constructor(state: SocketState, socket?: RuntimeSocket) {
    this.#state = state;
    this.#socket = socket;
  }

  /** The headers that a link was accepted with, unless the core has closed it. */
  static headersOf(socket: RuntimeSocket): string | null {
    return socket.deserializeAttachment();
  }

  get socket(): RuntimeSocket | undefined {
    return this.#socket;
  }

  connect(driver: Driver): void {
    this.#incoming = driver.handler(this.#id);
  }

  receive(message: ArrayBuffer): void {
    this.#incoming?.chunk(new Uint8Array(message));
  }

  /** The Worker's end has closed. */
  lose(): void {
    this.#incoming?.end();
  }

  // The core calls the methods below.

  attach(body: number): void {
    this.#id = body;
  }

  open(status: number, headers: string): void {
    const { theirs, ours } = socketPair();
    this.#state.acceptWebSocket(ours);
    ours.serializeAttachment(headers);
    this.#socket = ours;
    this.response = new Response(null, { status, headers: headerPairs(headers), ...{ webSocket: theirs } });
  }

  push(bytes: Uint8Array): boolean {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(bytes.slice());
    return true;
  }

  end(): void {
    const socket = this.#socket;
    this.#socket = undefined;
    try {
      socket?.serializeAttachment(null);
      socket?.close(1000);
    } catch {
      // It has closed already, and the core must not be thrown at.
    }
  }
}
