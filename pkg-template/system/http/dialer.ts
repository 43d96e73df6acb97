// Sets up connections to one origin: TCP, then the proxy if there is one, then TLS.
import { once } from 'node:events';
import type { Socket } from 'node:net';
import type { ConnectionOptions, TLSSocket } from 'node:tls';
import { AdvisedError, type ErrorCode, GangwayError } from '../../core/errors.ts';
import { classify, codesOf, detailOf } from '../../core/http.ts';
import { CLIENT_CERTIFICATE_ADVICE } from '../../core/tls-errors.ts';
import { isLoopback } from '../../generated/gangway.js';
import { load } from '../builtin.ts';
import { hasProxy, proxyFor, type ProxyServer } from '../proxy.ts';
import type { NetworkOptions } from './options.ts';
import { proxyAdvice, proxyError, proxyUnreachable } from './proxy-errors.ts';
import { type Address, addressOf, type Attempt, connectTcp } from './tcp.ts';
import { Trust } from './trust.ts';
import { openTunnel } from './tunnel.ts';

interface Dial extends Attempt {
  /** What is being waited for, and so is at fault if the attempt fails. */
  stage: 'proxy' | 'tunnel' | 'server';
}

export const http2Disabled = (code: ErrorCode): GangwayError =>
  new AdvisedError(code, 'The server does not speak HTTP/1.1, and HTTP/2 is off.', 'Leave out {command.disableHttp2}.');

export class Dialer {
  readonly origin: string;
  readonly isSecure: boolean;
  readonly proxy: ProxyServer | undefined;
  /** The proxy, if requests are handed to it one by one. Proxies commonly allow a tunnel to port 443 alone. */
  readonly forwarder: ProxyServer | undefined;
  /** Cleared when a server turns out to want HTTP/1.1 after all. */
  offersHttp2: boolean;
  /** Whether the user has ruled HTTP/2 out. */
  readonly isHttp1Only: boolean;
  hasBeenAnswered = false;
  readonly #options: NetworkOptions;
  readonly #server: Address;
  readonly #pinnedAddress: Promise<string> | undefined;
  readonly #hasCertificate: boolean;
  readonly #trust: Trust;
  readonly #proxyTrust: Trust;
  readonly #sockets = new Set<Socket>();
  readonly #errors = new WeakMap<Socket, Error>();
  #tlsSession: Buffer | undefined;
  #isClosed = false;

  constructor(url: URL, options: NetworkOptions) {
    const { ca = [], clientCertificate, pinned } = options;
    this.origin = url.origin;
    this.isSecure = url.protocol === 'https:';
    this.isHttp1Only = options.http1Only ?? false;
    this.offersHttp2 = !this.isHttp1Only;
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
      this.#sockets.add(
        socket.on('error', (error) => this.#endAfter(error, socket)).once('close', () => this.#sockets.delete(socket)),
      );
      return isGivenUp || this.#isClosed ? socket.destroy() : socket;
    };
    const attempt: Dial = { family: ipv4 ? 4 : 0, own, stage: 'server' };
    let timer: NodeJS.Timeout | undefined;
    const deadline = new Promise<never>((_, reject) => {
      const expire = () => reject(new Error(`Timeout; connect timeout: ${connectTimeoutMs}ms`));
      if (connectTimeoutMs > 0) timer = setTimeout(expire, connectTimeoutMs).unref();
    });
    try {
      return await Promise.race([this.#connect(server, attempt), deadline]);
    } catch (error) {
      isGivenUp = true;
      for (const socket of owned) socket.destroy();
      throw this.#explainFailure(error, attempt);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Names what broke a connection before a response began. `otherwise` is for a cause that says no more. */
  explainLoss(error: unknown, otherwise: ErrorCode): GangwayError {
    const failure = classify(error, otherwise);
    if (this.hasBeenAnswered || failure.code !== otherwise) return failure;
    if (this.forwarder) return proxyError(otherwise, this.forwarder, `hung up (${detailOf(error)})`);
    if (!this.isSecure && failure instanceof AdvisedError)
      failure.advice.push('If that port expects TLS, write https:// in the URL.');
    if (!this.#hasCertificate) return failure;
    const message = 'TLS failed: the server hung up without a word, as some do when they refuse a client certificate.';
    return new AdvisedError('tls_failed', message, CLIENT_CERTIFICATE_ADVICE);
  }

  /** The first error on a connection, which may have come before anyone took it over. */
  errorOn(socket: Socket): Error | undefined {
    return this.#errors.get(socket);
  }

  /** After a TLS alert Node leaves the socket open, and a request on it would wait for ever. */
  #endAfter(error: Error, socket: Socket): void {
    if (!this.#errors.has(socket)) this.#errors.set(socket, error);
    socket.destroy();
  }

  /** Destroys every connection that was made here, or is being made. */
  close(): void {
    this.#isClosed = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  async #connect(server: Address, attempt: Dial): Promise<Socket> {
    if (!this.isSecure) return this.#reach(server, attempt);
    const ALPNProtocols = this.offersHttp2 ? ['h2', 'http/1.1'] : ['http/1.1'];
    const options = { host: this.#server.host, ALPNProtocols, session: this.#tlsSession };
    const socket = await secure(() => this.#reach(server, attempt), this.#trust, options, attempt);
    return socket.on('session', (session) => (this.#tlsSession = session));
  }

  /** A connection whose bytes go to the server, or to the proxy that forwards requests to it. */
  async #reach(server: Address, attempt: Dial): Promise<Socket> {
    const { proxy } = this;
    if (!proxy) return connectTcp(server, attempt);
    attempt.stage = 'proxy';
    const connect = () => connectTcp(proxy, attempt);
    const socket = await (proxy.scheme === 'https'
      ? secure(connect, this.#proxyTrust, { host: proxy.host }, attempt)
      : connect());
    attempt.stage = 'tunnel';
    if (proxy.scheme.startsWith('socks')) await (await import('./socks.ts')).openSocksTunnel(socket, proxy, server);
    else if (!this.forwarder) await openTunnel(socket, proxy, server);
    attempt.stage = 'server';
    return socket;
  }

  #explainFailure(error: unknown, { stage }: Dial): GangwayError {
    if (error instanceof GangwayError) return error;
    const { proxy } = this;
    const codes = codesOf(error);
    if (proxy && stage === 'proxy') return proxyUnreachable(proxy, error);
    // For SOCKS 4 the server's name is looked up here.
    if (proxy && stage === 'tunnel' && classify(error).code !== 'dns_failed')
      return proxyError('connection_failed', proxy, `did not connect to the server (${detailOf(error)})`);
    if (this.isHttp1Only && codes.includes('ERR_SSL_TLSV1_ALERT_NO_APPLICATION_PROTOCOL'))
      return http2Disabled('tls_failed');
    const otherwise = codes.some((code) => code.startsWith('ERR_SSL_')) ? 'tls_failed' : 'connection_failed';
    const failure = codes[0] === 'ECONNRESET' ? this.explainLoss(error, otherwise) : classify(error, otherwise);
    if (proxy && failure instanceof AdvisedError) failure.advice.push(proxyAdvice(proxy));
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
