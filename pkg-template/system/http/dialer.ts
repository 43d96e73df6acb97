// Sets up connections to one origin: TCP, then the proxy if there is one, then TLS.
import { once } from 'node:events';
import type { Socket } from 'node:net';
import type { ConnectionOptions, TLSSocket } from 'node:tls';
import { AdvisedError, type ErrorCode, type GangwayError } from '../../core/errors.ts';
import { CLIENT_CERTIFICATE_ADVICE, classify, networkError } from '../../core/http.ts';
import { isLoopback } from '../../generated/gangway.js';
import { load } from '../builtin.ts';
import { hasProxy, proxyFor, type ProxyServer } from '../proxy.ts';
import type { NetworkOptions } from './options.ts';
import { type Address, addressOf, type Attempt, connectTcp } from './tcp.ts';
import { Trust } from './trust.ts';
import { openTunnel } from './tunnel.ts';

const ignore = () => {};

export class Dialer {
  readonly origin: string;
  readonly isSecure: boolean;
  readonly proxy: ProxyServer | undefined;
  /** The proxy, if requests are handed to it one by one. Proxies commonly allow a tunnel to port 443 alone. */
  readonly forwarder: ProxyServer | undefined;
  /** Cleared when a server turns out to want HTTP/1.1 after all. */
  offersHttp2: boolean;
  hasBeenAnswered = false;
  readonly #options: NetworkOptions;
  readonly #server: Address;
  readonly #pinnedAddress: Promise<string> | undefined;
  readonly #hasCertificate: boolean;
  readonly #trust: Trust;
  readonly #proxyTrust: Trust;
  readonly #sockets = new Set<Socket>();
  #tlsSession: Buffer | undefined;
  #isClosed = false;

  constructor(url: URL, options: NetworkOptions) {
    const { ca = [], clientCertificate, pinned } = options;
    this.origin = url.origin;
    this.isSecure = url.protocol === 'https:';
    this.offersHttp2 = !options.http1Only;
    this.#options = options;
    this.#server = addressOf(url, this.isSecure ? 443 : 80);
    this.#pinnedAddress = pinned?.host === url.host ? pinned.address : undefined;
    // Only a connection without a proxy is begun before the module has loaded.
    const mayUseProxy = hasProxy() && (options.proxyLoopback || !isLoopback(url.href));
    this.proxy = mayUseProxy ? proxyFor(this.#server, this.isSecure) : undefined;
    this.forwarder = !this.isSecure && this.proxy?.scheme.startsWith('http') ? this.proxy : undefined;
    this.#hasCertificate = clientCertificate?.origin === url.origin;
    this.#trust = new Trust(ca, this.#hasCertificate ? clientCertificate : undefined);
    this.#proxyTrust = new Trust(ca, undefined);
  }

  /** Rejects with a `GangwayError`. Nothing of a request has been sent by then. */
  async dial(): Promise<Socket> {
    const server = { ...this.#server, host: (await this.#pinnedAddress) ?? this.#server.host };
    const { connectTimeoutMs = 10_000, ipv4 } = this.#options;
    const owned: Socket[] = [];
    let isGivenUp = false;
    const own = <S extends Socket>(socket: S): S => {
      owned.push(socket);
      this.#sockets.add(socket.on('error', ignore).once('close', () => this.#sockets.delete(socket)));
      return isGivenUp || this.#isClosed ? socket.destroy() : socket;
    };
    let timer: NodeJS.Timeout | undefined;
    const deadline = new Promise<never>((_, reject) => {
      const expire = () => reject(networkError('connection_failed', `Timeout; connect timeout: ${connectTimeoutMs}ms`));
      if (connectTimeoutMs > 0) timer = setTimeout(expire, connectTimeoutMs).unref();
    });
    try {
      return await Promise.race([this.#connect(server, { family: ipv4 ? 4 : 0, own }), deadline]);
    } catch (error) {
      isGivenUp = true;
      for (const socket of owned) socket.destroy();
      throw this.#explainFailure(error);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Names what broke a connection before a response began. `otherwise` is for a cause that says no more. */
  explainLoss(error: unknown, otherwise: ErrorCode): GangwayError {
    const failure = classify(error, otherwise);
    if (this.hasBeenAnswered || !this.#hasCertificate || failure.code !== otherwise) return failure;
    const message = 'TLS failed: the server hung up without a word, as some do when they refuse a client certificate.';
    return new AdvisedError('tls_failed', message, CLIENT_CERTIFICATE_ADVICE);
  }

  /** Destroys every connection that was made here, or is being made. */
  close(): void {
    this.#isClosed = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  async #connect(server: Address, attempt: Attempt): Promise<Socket> {
    if (!this.isSecure) return this.#reach(server, attempt);
    const ALPNProtocols = this.offersHttp2 ? ['h2', 'http/1.1'] : ['http/1.1'];
    const options = { host: this.#server.host, ALPNProtocols, session: this.#tlsSession };
    const socket = await secure(() => this.#reach(server, attempt), this.#trust, options, attempt);
    return socket.on('session', (session) => (this.#tlsSession = session));
  }

  /** A connection whose bytes go to the server, or to the proxy that forwards requests to it. */
  async #reach(server: Address, attempt: Attempt): Promise<Socket> {
    const { proxy } = this;
    if (!proxy) return connectTcp(server, attempt);
    const connect = () => connectTcp(proxy, attempt);
    const socket = await (proxy.scheme === 'https'
      ? secure(connect, this.#proxyTrust, { host: proxy.host }, attempt)
      : connect());
    if (proxy.scheme.startsWith('socks')) await (await import('./socks.ts')).openSocksTunnel(socket, proxy, server);
    else if (!this.forwarder) await openTunnel(socket, proxy, server);
    return socket;
  }

  #explainFailure(error: unknown): GangwayError {
    const isHangUp = error instanceof Error && 'code' in error && error.code === 'ECONNRESET';
    const failure = isHangUp ? this.explainLoss(error, 'connection_failed') : classify(error, 'connection_failed');
    if (this.proxy && failure instanceof AdvisedError)
      failure.advice.push(`A proxy is set: check ${this.proxy.variable} and NO_PROXY.`);
    return failure;
  }
}

/** Puts TLS on a connection. What takes time to load is loaded while the network is waited for. */
async function secure(
  connect: () => Promise<Socket>,
  trust: Trust,
  options: ConnectionOptions & { host: string },
  attempt: Attempt,
): Promise<TLSSocket> {
  const afterFirstPacket = () => new Promise((resolve) => setImmediate(resolve));
  const [socket, secureContext] = await Promise.all([connect(), afterFirstPacket().then(() => trust.context())]);
  const servername = load('node:net').isIP(options.host) ? undefined : options.host.replace(/\.$/, '');
  const secured = attempt.own(load('node:tls').connect({ ...options, socket, secureContext, servername }));
  const http2 = afterFirstPacket().then(() => [options.ALPNProtocols].flat().includes('h2') && load('node:http2'));
  try {
    await Promise.all([once(secured, 'secureConnect'), http2]);
    return secured;
  } catch (error) {
    if (error instanceof Error && trust.widenAfter(error)) return secure(connect, trust, options, attempt);
    throw error;
  }
}
