// The HTTP port on undici's dispatcher, which costs a third of what Node's `fetch` does per call.
import type { Transform } from 'node:stream';
import type { Dispatcher } from 'undici';
import Agent from 'undici/lib/dispatcher/agent.js';
import { version } from '../../package.json';
import { GangwayError } from '../core/errors.ts';
import { classify, type Exchange, type HttpClient, type HttpHandler } from '../core/http.ts';
import { load } from './builtin.ts';

export interface NetworkOptions {
  connectTimeoutMs?: number | undefined;
  ipv4?: boolean | undefined;
  /** Certificates in PEM to trust besides the usual ones. */
  ca?: string | undefined;
  /** Whether loopback, too, goes through the proxy that the environment names. */
  proxyLoopback?: boolean | undefined;
}

const LOOPBACK = /^(127\.[\d.]+|\[::1\]|(.+\.)?localhost\.?)$/;
const DEFAULT_HEADERS = Object.entries({ 'user-agent': `mcp-gangway/${version}`, 'accept-encoding': 'gzip' });

function agentOptions({ connectTimeoutMs = 10_000, ipv4, ca }: NetworkOptions) {
  const trusted = () => {
    const tls: typeof import('node:tls') & { getCACertificates?: () => string[] } = load('node:tls');
    return {
      secureContext: tls.createSecureContext({
        ca: [...(tls.getCACertificates?.() ?? tls.rootCertificates), ca ?? ''],
      }),
    };
  };
  const connect = {
    timeout: connectTimeoutMs,
    ...(ipv4 ? { family: 4 } : { autoSelectFamily: true }),
    ...(ca && trusted()),
  };
  // The core keeps the time. An idle connection is kept for a minute, or for less if its server says so.
  return {
    connect,
    requestTls: connect,
    proxyTls: connect,
    headersTimeout: 0,
    bodyTimeout: 0,
    keepAliveTimeout: 60_000,
  };
}

export function socketClient(options: NetworkOptions): HttpClient {
  let direct: Dispatcher | undefined;
  let proxied: Dispatcher | undefined;
  // Nearly every request goes to one URL, so its route is worked out once.
  let last: { url: string; origin: string; path: string; dispatcher: Dispatcher } | undefined;

  function route(url: string) {
    const { origin, pathname, search, hostname } = new URL(url);
    const hasProxy = ['http_proxy', 'HTTP_PROXY', 'https_proxy', 'HTTPS_PROXY'].some((name) => process.env[name]);
    const dispatcher =
      hasProxy && (options.proxyLoopback || !LOOPBACK.test(hostname))
        ? (proxied ??= proxyAgent(options))
        : (direct ??= new Agent(agentOptions(options)));
    return { url, origin, path: pathname + search, dispatcher };
  }

  return {
    send({ method, url, headers: lines, body }, handler) {
      if (last?.url !== url) last = route(url);
      const headers = lines.split('\n');
      headers.pop();
      for (const [name, value] of DEFAULT_HEADERS) {
        if (!headers.some((each) => each.length === name.length && each.toLowerCase() === name))
          headers.push(name, value);
      }
      const exchange = new SocketExchange(handler);
      const { origin, path, dispatcher } = last;
      dispatcher.dispatch(
        { origin, path, method, headers, body: body.length > 0 ? Buffer.from(body) : null },
        exchange,
      );
      return exchange;
    },
    afterBatch: setImmediate,
    close() {
      for (const dispatcher of [direct, proxied]) dispatcher?.destroy(() => {});
    },
  };
}

function proxyAgent(options: NetworkOptions): Dispatcher {
  // Other tools take a proxy without a scheme as HTTP.
  const named = (name: string) =>
    (process.env[name] || process.env[name.toUpperCase()] || '').replace(/^(?!$|\w+:\/\/)/, 'http://');
  // Loaded only now, because it loads TLS.
  const EnvHttpProxyAgent: typeof import('undici').EnvHttpProxyAgent = require('undici/lib/dispatcher/env-http-proxy-agent.js');
  try {
    return new EnvHttpProxyAgent({
      ...agentOptions(options),
      httpProxy: named('http_proxy'),
      httpsProxy: named('https_proxy'),
    });
  } catch {
    throw new GangwayError('invalid_option', 'HTTP_PROXY or HTTPS_PROXY is not a URL like http://proxy.example:3128.');
  }
}

class SocketExchange implements Exchange, Dispatcher.DispatchHandler {
  readonly #handler: HttpHandler;
  #abort: (() => void) | undefined;
  #resume: (() => void) | undefined;
  #isAborted = false;
  #decoder: Transform | undefined;

  constructor(handler: HttpHandler) {
    this.#handler = handler;
  }

  resume(): void {
    if (this.#decoder) this.#decoder.resume();
    else this.#resume?.();
  }

  abort(): void {
    this.#isAborted = true;
    this.#decoder?.destroy();
    this.#abort?.();
  }

  /** Called just before the request is written. Any failure until then means that it has not run. */
  onConnect(abort: () => void): void {
    this.#abort = abort;
    if (this.#isAborted) abort();
  }

  onHeaders(status: number, raw: Buffer[], resume: () => void): boolean {
    if (status < 200) return true;
    let lines = '';
    for (const part of raw) lines += `${part.toString('latin1')}\n`;
    this.#resume = resume;
    const coding = /^content-encoding\n(gzip|deflate|br)$/im.exec(lines)?.[1]?.toLowerCase();
    if (coding) this.#decode(coding, resume);
    this.#handler.head(status, lines);
    return true;
  }

  #decode(coding: string, resume: () => void): void {
    const zlib = load('node:zlib');
    const decoder = coding === 'br' ? zlib.createBrotliDecompress() : zlib.createUnzip();
    decoder.on('data', (chunk: Buffer) => this.#handler.chunk(chunk) || decoder.pause());
    decoder.on('drain', resume).on('end', () => this.#handler.end());
    decoder.on('error', (error) => {
      this.#handler.fail(new GangwayError('bad_response', `Its ${coding} encoding is broken (${error.message}).`));
      this.abort();
    });
    this.#decoder = decoder;
  }

  onData(chunk: Buffer): boolean {
    return this.#decoder ? this.#decoder.write(chunk) : this.#handler.chunk(chunk);
  }

  onComplete(): void {
    this.#abort = this.#resume = () => {};
    if (this.#decoder) this.#decoder.end();
    else this.#handler.end();
  }

  onError(error: Error & { code?: string }): void {
    if (this.#isAborted) return;
    this.#decoder?.destroy();
    const isOurs = error.code === 'UND_ERR_INVALID_ARG' || error.code === 'UND_ERR_NOT_SUPPORTED';
    if (isOurs)
      this.#handler.fail(new GangwayError('invalid_option', `A configured header cannot be sent (${error.message}).`));
    else this.#handler.fail(classify(error, this.#abort ? 'connection_lost' : 'connection_failed'));
  }
}
