// The connections to one origin, and the requests that wait for one.
import type { Socket } from 'node:net';
import { GangwayError, messageOf } from '../../core/errors.ts';
import { classify } from '../../core/http.ts';
import type { Dialer } from './dialer.ts';
import type { SocketExchange } from './exchange.ts';
import { Http1Connection, type Http1Owner } from './http1.ts';
import { Http2Connection, type Http2Owner } from './http2.ts';
import { IdleConnections } from './idle.ts';

/** A session's opening is followed by several requests at once. With the first, these make a browser's six. */
const SPARE_CONNECTIONS = 5;

export class Pool implements Http1Owner, Http2Owner {
  /** What RFC 9113 recommends that a server allow at least, until it has said. */
  streamLimit = 100;
  readonly #dialer: Dialer;
  readonly #idle = new IdleConnections();
  #multiplexed: Http2Connection[] = [];
  readonly #waiting: SocketExchange[] = [];
  /** Unknown until TLS has negotiated it. */
  #protocol: 'http/1.1' | 'h2' | undefined;
  #dialing = 0;
  #hasSpares = false;

  constructor(dialer: Dialer) {
    this.#dialer = dialer;
    if (!dialer.isSecure) this.#protocol = 'http/1.1';
  }

  send(exchange: SocketExchange): void {
    // Who may answer with events is talked to for long, unlike a host that serves a token or a document.
    this.#idle.wantsWitness ||= exchange.request.headers.some((each) => each.includes('text/event-stream'));
    exchange.cancelWith(undefined);
    this.#waiting.push(exchange);
    this.#dispatch();
  }

  preconnect(): void {
    this.#dial();
  }

  close(): void {
    this.#waiting.length = 0;
    this.#hasSpares = true;
    this.#idle.clear();
    this.#dialer.close();
  }

  // The connections call these.

  switchTo(protocol: 'http/1.1' | 'h2'): void {
    this.#protocol = protocol;
    this.#dialer.offersHttp2 = protocol === 'h2';
    this.#idle.clear();
    for (const connection of this.#multiplexed.splice(0)) connection.retire();
  }

  freed(connection: Http1Connection): void {
    this.#idle.add(connection);
    this.#dispatch();
  }

  closed(connection: Http1Connection): void {
    this.#idle.closed(connection);
  }

  changed(): void {
    this.#dispatch();
  }

  #dispatch(): void {
    for (let exchange; (exchange = this.#waiting[0]); this.#waiting.shift()) {
      if (exchange.isOver) continue;
      const shared = this.#multiplexed.find((each) => each.isOpen && each.hasRoom);
      if (shared && !shared.confirmAlive()) return;
      const connection = shared ?? this.#idle.take();
      if (!connection) break;
      try {
        connection.send(exchange);
      } catch (error) {
        exchange.fail(new GangwayError('invalid_option', `A configured header cannot be sent (${messageOf(error)}).`));
      }
    }
    const wanted = this.#protocol === 'http/1.1' ? this.#waiting.length : Math.min(1, this.#waiting.length);
    while (this.#dialing < wanted) this.#dial();
    if (!this.#hasSpares && this.#protocol === 'http/1.1' && this.#dialer.isSecure && this.#idle.wantsWitness) {
      this.#hasSpares = true;
      while (this.#dialing < SPARE_CONNECTIONS) this.#dial();
    }
  }

  #dial(): void {
    this.#dialing++;
    this.#dialer
      .dial()
      .then((socket) => this.#adopt(socket))
      .then(
        () => {
          this.#dialing--;
          this.#dispatch();
        },
        (error: unknown) => {
          this.#dialing--;
          // Those for which no other connection is on its way.
          for (const exchange of this.#waiting.splice(this.#dialing))
            exchange.fail(classify(error, 'connection_failed'));
        },
      );
  }

  async #adopt(socket: Socket): Promise<void> {
    if (socket.destroyed)
      throw this.#dialer.explainLoss(this.#dialer.errorOn(socket) ?? 'closed at once', 'connection_failed');
    // Without ALPN, HTTP/2 is spoken only to a server that has shown that it knows nothing else.
    if ('alpnProtocol' in socket && socket.alpnProtocol)
      this.#protocol = socket.alpnProtocol === 'h2' ? 'h2' : 'http/1.1';
    this.#protocol ??= 'http/1.1';
    if (this.#protocol === 'h2') {
      this.#multiplexed = this.#multiplexed.filter((each) => each.isOpen);
      this.#multiplexed.push(new Http2Connection(socket, this.#dialer, this));
    } else {
      const connection = new Http1Connection(socket, this.#dialer, this);
      await connection.hearGreeting();
      this.#idle.add(connection);
    }
  }
}
