// WebSockets as workerd has them, and a client's socket, which the Worker holds.
import type { HttpHandler } from '../../core/http.ts';

export interface RuntimeSocket extends WebSocket {
  accept(): void;
  serializeAttachment(value: string | null): void;
  deserializeAttachment(): string | null;
}

/** The part of a Durable Object's state that holds sockets while it hibernates. */
export interface SocketState {
  acceptWebSocket(socket: RuntimeSocket): void;
  getWebSockets(): RuntimeSocket[];
}

declare const WebSocketPair: new () => { 0: RuntimeSocket; 1: RuntimeSocket };

export function socketPair(): { theirs: RuntimeSocket; ours: RuntimeSocket } {
  const { 0: theirs, 1: ours } = new WebSocketPair();
  return { theirs, ours };
}

/** What a slow client leaves here is not counted by the core. */
const BUFFERED_BYTES = 16 << 10;
/** Past the highest `maxMessageSize` a message is not even copied into the core, which would refuse it. */
const LARGEST_MESSAGE = 17 << 20;
const MESSAGE_TOO_BIG = 1009;
const LONGEST_PAUSE_MS = 250;
const NOTHING = new Uint8Array(0);

export class ClientSocket {
  readonly theirs: WebSocket;
  readonly #ours: RuntimeSocket;
  readonly #client: HttpHandler;
  #isClosed = false;

  /** `messages` gets each of the client's. `client` gets a chunk when it can take more, and fails when it has gone. */
  constructor(messages: HttpHandler, client: HttpHandler) {
    const { theirs, ours } = socketPair();
    [this.theirs, this.#ours, this.#client] = [theirs, ours, client];
    const leave = () => client.fail('The client has gone.');
    ours.binaryType = 'arraybuffer';
    ours.accept();
    ours.addEventListener('message', ({ data }: MessageEvent<string | ArrayBuffer>) => {
      const bytes = typeof data === 'string' ? new TextEncoder().encode(data) : new Uint8Array(data);
      if (bytes.length <= LARGEST_MESSAGE) return void messages.chunk(bytes);
      this.close(MESSAGE_TOO_BIG);
      leave();
    });
    for (const event of ['close', 'error']) ours.addEventListener(event, leave);
  }

  /** Returns whether the client can take more. */
  send(bytes: Uint8Array): boolean {
    if (this.#ours.readyState === WebSocket.OPEN) this.#ours.send(new TextDecoder().decode(bytes));
    if (this.#isFull) this.#watch(1);
    return !this.#isFull;
  }

  close(code = 1000): void {
    if (!this.#isClosed && this.#ours.readyState !== WebSocket.CLOSED) this.#ours.close(code);
    this.#isClosed = true;
  }

  get #isFull(): boolean {
    return this.#ours.bufferedAmount > BUFFERED_BYTES;
  }

  /** No event says that a socket has drained. */
  #watch(pauseMs: number): void {
    setTimeout(() => {
      if (this.#isClosed) return;
      if (this.#isFull) this.#watch(Math.min(2 * pauseMs, LONGEST_PAUSE_MS));
      else this.#client.chunk(NOTHING);
    }, pauseMs);
  }
}
