// One HTTP/2 connection, which carries many exchanges at once.
import type { ClientHttp2Session, ClientHttp2Stream, IncomingHttpHeaders } from 'node:http2';
import type { Socket } from 'node:net';
import type { GangwayError } from '../../core/errors.ts';
import { classify, networkError } from '../../core/http.ts';
import { load } from '../builtin.ts';
import type { Dialer } from './dialer.ts';
import type { ConnectionOwner, SocketExchange, SocketRequest } from './exchange.ts';
import { LONGEST_IDLE_MS } from './idle.ts';

/** Fills 670 Mbit/s at 100 ms, and is the most that a response can make us hold while its reader is behind. */
const STREAM_WINDOW = 8 << 20;
/** So large that streams whose readers are behind never stall the others. */
const CONNECTION_WINDOW = 1 << 30;
/** How long requests wait for a quiet connection to answer a PING, before they get a new one. */
const PING_PATIENCE_MS = 2000;
/** How much longer it has before its event streams are given up too. */
const LAST_CHANCE_MS = 8000;
const [NO_ERROR, REFUSED_STREAM, CANCEL, HTTP_1_1_REQUIRED] = [0, 7, 8, 13];
/** These have no meaning in HTTP/2, which forbids them (RFC 9113, 8.2.2). */
const CONNECTION_HEADERS = new Set(['connection', 'keep-alive', 'proxy-connection', 'te']);

const SESSION_OPTIONS = {
  settings: { enablePush: false, initialWindowSize: STREAM_WINDOW, maxHeaderListSize: 256 << 10 },
  maxHeaderListPairs: 2000,
  maxSendHeaderBlockLength: 256 << 10,
  // In MB. The core limits what is in flight, and Node would break streams to stay under this.
  maxSessionMemory: 1 << 20,
};

export interface Http2Owner extends ConnectionOwner {
  /** How many streams the server allows on a connection. A new one starts from what the last was told. */
  streamLimit: number;
  /** A waiting request may be able to go: the connection has room again, or its check is over. */
  changed(): void;
}

function fieldsOf({ method, path, headers, body }: SocketRequest): Record<string, string> {
  const fields: Record<string, string> = { ':method': method, ':path': path };
  for (let index = 0; index < headers.length; index += 2) {
    const name = headers[index]!;
    if (!CONNECTION_HEADERS.has(name)) fields[name === 'host' ? ':authority' : name] = headers[index + 1]!;
  }
  if (body.length > 0 || method === 'POST') fields['content-length'] = String(body.length);
  return fields;
}

function linesOf(fields: IncomingHttpHeaders): string {
  let lines = '';
  for (const [name, values = []] of Object.entries(fields)) {
    if (!name.startsWith(':')) for (const value of [values].flat()) lines += `${name}\n${value}\n`;
  }
  return lines;
}

export class Http2Connection {
  readonly #session: ClientHttp2Session;
  readonly #dialer: Dialer;
  readonly #owner: Http2Owner;
  readonly #exchanges = new Set<SocketExchange>();
  /** On the wall clock, which runs on while a machine sleeps. */
  #heardAt = Date.now();
  #isChecking = false;
  #isRetired = false;
  /** The server has not processed, and will not process, any stream above `lastStreamId`. */
  #goaway: { code: number; lastStreamId: number } | undefined;
  #error: Error | undefined;

  constructor(socket: Socket, dialer: Dialer, owner: Http2Owner) {
    this.#dialer = dialer;
    this.#owner = owner;
    const session = load('node:http2').connect(dialer.origin, { ...SESSION_OPTIONS, createConnection: () => socket });
    session.on('connect', () => session.destroyed || session.setLocalWindowSize(CONNECTION_WINDOW));
    session.on('remoteSettings', ({ maxConcurrentStreams = Infinity }) => (owner.streamLimit = maxConcurrentStreams));
    session.on('goaway', (code, lastStreamId) => {
      this.#goaway = { code, lastStreamId };
      this.#isRetired = true;
      if (code === HTTP_1_1_REQUIRED) owner.switchTo('http/1.1');
    });
    for (const source of [socket, session]) source.on('error', (error: Error) => (this.#error ??= error));
    this.#session = session;
  }

  /** Whether it takes new requests, now or later. */
  get isOpen(): boolean {
    return !this.#isRetired && !this.#session.closed && !this.#session.destroyed;
  }

  /** A request must not queue behind others: it may be the cancellation or the reply that they wait for. */
  get hasRoom(): boolean {
    return this.#exchanges.size < Math.max(1, this.#owner.streamLimit);
  }

  /**
   * Whether a request can be sent at once. After a long quiet or a sleep the connection may be dead, and a
   * request lost in it could not be sent again. So a PING goes first, and the owner hears the outcome.
   */
  confirmAlive(): boolean {
    if (Date.now() - this.#heardAt <= LONGEST_IDLE_MS) return true;
    if (!this.#isChecking) this.#check();
    return false;
  }

  /** Takes no more requests, and ends with the last of those that it has. */
  retire(): void {
    this.#isRetired = true;
    if (this.#exchanges.size === 0) this.#session.destroy();
  }

  send(exchange: SocketExchange): void {
    const { body } = exchange.request;
    const stream = this.#session.request(fieldsOf(exchange.request), { endStream: body.length === 0 });
    let streamError: Error | undefined;
    this.#exchanges.add(exchange);
    exchange.cancelWith(() => stream.close(CANCEL));
    stream.on('response', (fields) => {
      this.#heard();
      this.#dialer.hasBeenAnswered = true;
      exchange.respond(Number(fields[':status']), linesOf(fields), stream);
      stream.on('data', this.#heard);
    });
    // Node ends a stream's data in the same way when the stream was reset.
    stream.on('end', () => exchange.hasResponse && !stream.rstCode && exchange.end());
    stream.on('error', (error) => (streamError = error));
    stream.on('close', () => {
      this.#exchanges.delete(exchange);
      // A server that has taken earlier streams is only renewing the connection, so there is no cause to wait.
      const lastTaken = this.#goaway?.lastStreamId ?? 0;
      if (lastTaken > 0 && streamId > lastTaken && !exchange.hasResponse) this.#owner.send(exchange);
      else if (!exchange.isOver) exchange.fail(this.#explain(stream, streamId, exchange, streamError));
      if (this.#isRetired) this.retire();
      else this.#owner.changed();
    });
    const streamId = stream.id ?? 0;
    if (body.length > 0) stream.end(body);
  }

  readonly #heard = (): void => {
    this.#heardAt = Date.now();
  };

  #explain(stream: ClientHttp2Stream, id: number, exchange: SocketExchange, error: Error | undefined): GangwayError {
    const { rstCode = NO_ERROR } = stream;
    const cause = this.#error ?? error ?? new Error(`the HTTP/2 stream was closed with code ${rstCode}`);
    if (exchange.hasResponse) return classify(cause);
    // Node hands a GOAWAY's code on to every stream, the processed ones included.
    const ownCode = rstCode === this.#goaway?.code ? NO_ERROR : rstCode;
    if (ownCode === HTTP_1_1_REQUIRED) this.#owner.switchTo('http/1.1');
    // Each of these promises that the request was not processed (RFC 9113, 8.7).
    if (id > (this.#goaway?.lastStreamId ?? id) || ownCode === REFUSED_STREAM || ownCode === HTTP_1_1_REQUIRED)
      return networkError('connection_failed', 'the server turned the request away unread');
    return this.#dialer.explainLoss(cause, 'connection_lost');
  }

  #check(): void {
    this.#isChecking = true;
    let timer = setTimeout(() => {
      this.retire();
      this.#owner.changed();
      // The server may only be busy, so calls are left to TCP's verdict. A GET can be made again.
      timer = setTimeout(() => {
        const error = networkError('connection_lost', 'the server no longer answers on it');
        for (const exchange of this.#exchanges) if (exchange.request.method === 'GET') exchange.fail(error);
      }, LAST_CHANCE_MS).unref();
    }, PING_PATIENCE_MS).unref();
    this.#session.ping((error) => {
      clearTimeout(timer);
      this.#isChecking = false;
      if (error) this.#isRetired = true;
      else this.#heard();
      this.#owner.changed();
    });
  }
}
