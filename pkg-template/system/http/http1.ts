// One HTTP/1.1 connection, which carries one exchange at a time.
import type { Agent, ClientRequest, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { GangwayError } from '../../core/errors.ts';
import { classify, networkError } from '../../core/http.ts';
import { load } from '../builtin.ts';
import { type Dialer, http2Disabled } from './dialer.ts';
import type { ConnectionOwner, SocketExchange, SocketRequest } from './exchange.ts';
import { proxyError } from './proxy-errors.ts';
import { proxyHeaders, proxyRefusal } from './tunnel.ts';

const MAX_HEADER_SIZE = 256 << 10;
const SETTINGS_FRAME = 4;
const MOST_FALSE_STARTS = 3;

export interface Http1Owner extends ConnectionOwner {
  /** The connection can take another request. */
  freed(connection: Http1Connection): void;
  closed(connection: Http1Connection): void;
}

/** What `node:http` adds to the errors of its parser. */
interface ParserError extends NodeJS.ErrnoException {
  rawPacket?: Buffer;
  bytesParsed?: number;
}

/** An HTTP/2 server begins with SETTINGS on stream 0, whatever it was sent. */
const isHttp2Preface = (packet: Buffer) =>
  packet.length >= 9 && packet[0] === 0 && packet[3] === SETTINGS_FRAME && packet.readUInt32BE(5) === 0;

/** A TLS record of the type "alert" (RFC 8446, 5.1). */
const isTlsAlert = (packet: Buffer) => packet[0] === 21 && packet[1] === 3;

/** What follows a body in the packet where it ends. The parser stops somewhere in its first few bytes. */
function surplusIn({ rawPacket, bytesParsed = 0 }: ParserError, lastChunk: Buffer | undefined): Buffer | undefined {
  const ending = lastChunk?.subarray(-Math.min(32, bytesParsed));
  if (!rawPacket || !ending) return undefined;
  const start = rawPacket.subarray(0, bytesParsed).lastIndexOf(ending);
  return start < 0 ? undefined : rawPacket.subarray(start + ending.length);
}

export class Http1Connection {
  /** When it was opened or last freed, on the wall clock, which runs on while a machine sleeps. */
  idleSince = Date.now();
  /** The last response, and how long it took to begin. */
  lastResponse: { status: number; headerLines: string; waitMs: number } | undefined;
  readonly #socket: Socket;
  readonly #dialer: Dialer;
  readonly #owner: Http1Owner;
  readonly #http = load('node:http');
  readonly #agent: Agent;
  #isBusy = false;
  #unasked: Buffer | undefined;

  constructor(socket: Socket, dialer: Dialer, owner: Http1Owner) {
    this.#socket = socket;
    this.#dialer = dialer;
    this.#owner = owner;
    // An agent's whole contract: it hands a request its socket, which says `free` when the response is over.
    const agent = {
      keepAlive: true,
      protocol: 'http:',
      addRequest: (request: ClientRequest) => request.onSocket(socket),
    };
    this.#agent = agent as unknown as Agent;
    socket.on('free', () => {
      this.#isBusy = false;
      this.idleSince = Date.now();
      if (this.isOpen) owner.freed(this);
    });
    // What comes unasked is a farewell such as a 408, or the greeting of another protocol.
    socket.on('data', (bytes) => {
      if (this.#isBusy) return;
      this.#unasked = bytes;
      socket.destroy();
    });
    socket.on('close', () => owner.closed(this));
  }

  get isOpen(): boolean {
    return this.#socket.writable && this.#socket.readable;
  }

  /** Rejects if the server has spoken first. Node would drop such a connection without showing what it said. */
  async hearGreeting(): Promise<void> {
    // The event loop reads its sockets between one immediate and the next.
    await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
    if (this.#unasked) throw this.#notHttp1(this.#unasked, 'it began before any request');
    if (!this.isOpen)
      throw this.#dialer.explainLoss(this.#dialer.errorOn(this.#socket) ?? 'closed at once', 'connection_failed');
  }

  close(): void {
    this.#socket.destroy();
  }

  send(exchange: SocketExchange): void {
    const { method, path, body } = exchange.request;
    const { forwarder, origin } = this.#dialer;
    const sentAt = Date.now();
    const request = this.#http.request({
      agent: this.#agent,
      method,
      path: forwarder ? origin + path : path,
      // A flat list is written as it is, which spares a map.
      headers: this.#headersOf(exchange.request) as never,
      maxHeaderSize: MAX_HEADER_SIZE,
    });
    this.#isBusy = true;
    let response: IncomingMessage | undefined;
    let isWritten = false;
    exchange.cancelWith(() => request.destroy());
    request.on('socket', () => (isWritten = true));
    request.on('response', (incoming) => {
      response = incoming;
      this.#receive(exchange, incoming, Date.now() - sentAt);
    });
    request.on('upgrade', () => {
      exchange.fail(new GangwayError('bad_response', 'The server answered with an upgrade to another protocol.'));
      this.close();
    });
    request.on('error', (error: ParserError) => {
      // Some servers count characters, not bytes, and so state too short a length.
      if (response?.complete) exchange.end(surplusIn(error, exchange.flush()));
      else if (isWritten) exchange.fail(this.#explain(error, exchange));
      // Node drops a connection on which anything waits to be read, even a TLS session ticket.
      else if (++exchange.falseStarts < MOST_FALSE_STARTS) this.#owner.send(exchange);
      else exchange.fail(classify(error, 'connection_failed'));
    });
    request.end(body);
  }

  #headersOf({ method, headers, body }: SocketRequest): string[] {
    const { forwarder } = this.#dialer;
    const length = body.length > 0 || method === 'POST' ? ['content-length', String(body.length)] : [];
    return headers.concat(length, forwarder ? proxyHeaders(forwarder) : []);
  }

  #receive(exchange: SocketExchange, response: IncomingMessage, waitMs: number): void {
    const { statusCode: status = 0, rawHeaders } = response;
    response.on('end', () => exchange.end()).on('error', (error) => exchange.fail(classify(error)));
    if (status === 407 && this.#dialer.forwarder) return exchange.fail(proxyRefusal(this.#dialer.forwarder, response));
    const headerLines = rawHeaders.length > 0 ? `${rawHeaders.join('\n')}\n` : '';
    this.lastResponse = { status, headerLines, waitMs };
    this.#dialer.hasBeenAnswered = true;
    exchange.respond(status, headerLines, response);
  }

  #explain(error: ParserError, exchange: SocketExchange): GangwayError {
    if (error.code?.startsWith('HPE_')) return this.#notHttp1(error.rawPacket, error.message);
    if (exchange.hasResponse) return classify(error);
    return this.#dialer.explainLoss(this.#dialer.errorOn(this.#socket) ?? error, 'connection_lost');
  }

  #notHttp1(packet: Buffer | undefined, detail: string): GangwayError {
    const { forwarder, isHttp1Only, offersHttp2 } = this.#dialer;
    if (forwarder) return proxyError('bad_response', forwarder, `did not answer in HTTP/1.1 (${detail})`);
    const greeting = this.lastResponse ? undefined : packet;
    if (greeting && isTlsAlert(greeting))
      return new GangwayError('bad_response', 'The server expects TLS on that port. Write https:// in the URL.');
    if (greeting && isHttp2Preface(greeting) && isHttp1Only) return http2Disabled('bad_response');
    if (greeting && isHttp2Preface(greeting) && offersHttp2) {
      this.#owner.switchTo('h2');
      return networkError('connection_failed', 'the server speaks only HTTP/2');
    }
    const fault = `The response does not match the HTTP/1.1 protocol (${detail})`;
    return new GangwayError('bad_response', `${fault}. Check the URL's scheme and port.`);
  }
}
