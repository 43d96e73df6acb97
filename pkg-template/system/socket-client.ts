// The HTTP port on undici's dispatcher, which costs a third of what Node's `fetch` does per call.
import type { Transform } from 'node:stream';
import type { Dispatcher } from 'undici';
import buildConnector from 'undici/lib/core/connect.js';
import Agent from 'undici/lib/dispatcher/agent.js';
import { version } from '../../package.json';
import { GangwayError } from '../core/errors.ts';
import { classify, type Exchange, type HttpClient, type HttpHandler } from '../core/http.ts';
import { load } from './builtin.ts';
import { hasProxy, proxyAgent, proxyFailure, refusalIn } from './proxy.ts';

export interface NetworkOptions {
  connectTimeoutMs?: number | undefined;
  ipv4?: boolean | undefined;
  /** Certificates in PEM to trust besides the usual ones. */
  ca?: string[] | undefined;
  /** Whether loopback, too, goes through the proxy that the environment names. */
  proxyLoopback?: boolean | undefined;
  /** Connections to this host and port wait until its address is known. */
  pinned?: { host: string; address: Promise<string> } | undefined;
}

const LOOPBACK = /^(127\.[\d.]+|\[::1\]|(.+\.)?localhost\.?)$/;
const DEFAULT_HEADERS = Object.entries({ 'user-agent': `mcp-gangway/${version}`, 'accept-encoding': 'gzip' });

// The core keeps the time. An idle connection is kept for less than the minute that load balancers
// allow it, or for as long as its server says.
const POOLING = { headersTimeout: 0, bodyTimeout: 0, keepAliveTimeout: 55_000, maxHeaderSize: 256 << 10 };

function trusting(ca: string[]) {
  const [fs, extra] = [load('node:fs'), process.env['NODE_EXTRA_CA_CERTS'] ?? ''];
  const tls: typeof import('node:tls') & { getCACertificates?: () => string[] } = load('node:tls');
  // Node 20 cannot list what it trusts.
  const usual =
    tls.getCACertificates?.() ??
    tls.rootCertificates.concat(fs.existsSync(extra) ? fs.readFileSync(extra, 'utf8') : []);
  return { secureContext: tls.createSecureContext({ ca: [...usual, ...ca] }) };
}

function connectOptions({ connectTimeoutMs = 10_000, ipv4, ca = [] }: NetworkOptions) {
  return {
    timeout: connectTimeoutMs,
    ...(ipv4 ? { family: 4 } : { autoSelectFamily: true }),
    ...(ca.length > 0 && trusting(ca)),
  };
}

function directAgent(options: NetworkOptions): Dispatcher {
  const { pinned } = options;
  const connect = buildConnector(connectOptions(options));
  return new Agent({
    ...POOLING,
    connect(target, done) {
      if (!pinned || target.host !== pinned.host) connect(target, done);
      else void pinned.address.then((hostname) => connect({ ...target, hostname }, done));
    },
  });
}

function proxiedAgent(options: NetworkOptions): Dispatcher {
  const connect = connectOptions(options);
  return proxyAgent({ ...POOLING, connect, requestTls: connect, proxyTls: connect }, connect.timeout);
}

export function socketClient(options: NetworkOptions): HttpClient {
  let direct: Dispatcher | undefined;
  let proxied: Dispatcher | undefined;
  // Nearly every request goes to one URL, so its route is worked out once.
  let last: { url: string; origin: string; path: string; dispatcher: Dispatcher } | undefined;

  function route(url: string) {
    const { origin, pathname, search, hostname } = new URL(url);
    const dispatcher =
      hasProxy() && (options.proxyLoopback || !LOOPBACK.test(hostname))
        ? (proxied ??= proxiedAgent(options))
        : (direct ??= directAgent(options));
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
      const { origin, path, dispatcher } = last;
      const exchange = new SocketExchange(handler, dispatcher === proxied);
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

class SocketExchange implements Exchange, Dispatcher.DispatchHandler {
  readonly #handler: HttpHandler;
  readonly #isProxied: boolean;
  #abort: (() => void) | undefined;
  #resume: (() => void) | undefined;
  #isAborted = false;
  #decoder: Transform | undefined;
  /** What broke an encoded body, reported once all that came before it is decoded. */
  #breakage: Error | undefined;

  constructor(handler: HttpHandler, isProxied: boolean) {
    this.#handler = handler;
    this.#isProxied = isProxied;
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
    const coding = /^content-encoding\n(?:x-)?(gzip|deflate|br)[ \t]*$/im.exec(lines)?.[1]?.toLowerCase();
    if (coding) this.#decode(coding, resume);
    this.#handler.head(status, lines);
    return true;
  }

  #decode(coding: string, resume: () => void): void {
    const zlib = load('node:zlib');
    // As in browsers, a body may be empty or lack its trailer. HTTP's own framing tells if it was cut.
    const decoder =
      coding === 'br'
        ? zlib.createBrotliDecompress({ finishFlush: zlib.constants.BROTLI_OPERATION_FLUSH })
        : zlib.createUnzip({ finishFlush: zlib.constants.Z_SYNC_FLUSH });
    decoder.on('data', (chunk: Buffer) => this.#handler.chunk(chunk) || decoder.pause());
    decoder.on('drain', resume);
    decoder.on('end', () => (this.#breakage ? this.#handler.fail(this.#breakage) : this.#handler.end()));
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
    if (this.#decoder) {
      this.#breakage = this.#explain(error);
      this.#decoder.end();
    } else {
      this.#handler.fail(this.#explain(error));
      // The body of a proxy's refusal would follow its error.
      this.abort();
    }
  }

  #explain(error: Error & { code?: string }): GangwayError {
    if (this.#isProxied && refusalIn(error)) return proxyFailure(error);
    if (error.code === 'UND_ERR_INVALID_ARG' || error.code === 'UND_ERR_NOT_SUPPORTED')
      return new GangwayError('invalid_option', `A configured header cannot be sent (${error.message}).`);
    if (error.name === 'HTTPParserError' || error.code === 'UND_ERR_HEADERS_OVERFLOW')
      return new GangwayError('bad_response', `${error.message}. Check the URL's scheme and port.`);
    if (this.#abort) return classify(error, 'connection_lost');
    return this.#isProxied ? proxyFailure(error) : classify(error, 'connection_failed');
  }
}
