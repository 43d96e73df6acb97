// The HTTP port on `node:http` and `node:http2`, which cost a fraction of what Node's `fetch` does per call.
import { version } from '../../package.json';
import { GangwayError } from '../core/errors.ts';
import type { HttpClient } from '../core/http.ts';
import { Dialer } from './http/dialer.ts';
import { SocketExchange } from './http/exchange.ts';
import type { NetworkOptions } from './http/options.ts';
import { Pool } from './http/pool.ts';
import { hasProxy } from './proxy.ts';

export type { NetworkOptions };

export interface SocketClient extends HttpClient {
  /**
   * Starts the TLS connection that the first request to `url` will need, and resolves once it is on its way.
   * A failure is left for that request to meet.
   */
  preconnect(url: string): Promise<void>;
}

/** How a message is framed is not for a configured header to say. */
const FRAMING_HEADERS = new Set(['content-length', 'expect', 'http2-settings', 'transfer-encoding', 'upgrade']);

/** A list of names and values, with the defaults for those that `lines` does not set. */
function headerList(lines: string, defaults: [string, string][]): string[] {
  const headers = lines.split('\n');
  headers.pop();
  const names: string[] = [];
  for (let index = 0; index < headers.length; index += 2) names.push((headers[index] = headers[index]!.toLowerCase()));
  const framing = names.find((name) => FRAMING_HEADERS.has(name));
  if (framing)
    throw new GangwayError('invalid_option', `The configured header ${framing} cannot be sent. Leave it out.`);
  for (const [name, value] of defaults) if (!names.includes(name)) headers.push(name, value);
  return headers;
}

export function socketClient(options: NetworkOptions): SocketClient {
  const pools = new Map<string, Pool>();
  // Nearly every request goes to one URL, so its route is worked out once.
  let last: ReturnType<typeof routeTo> | undefined;

  function poolFor(url: URL): Pool {
    const pool = pools.get(url.origin) ?? new Pool(new Dialer(url, options));
    pools.set(url.origin, pool);
    return pool;
  }

  function routeTo(url: string) {
    const parsed = new URL(url);
    const defaults = Object.entries({
      host: parsed.host,
      'user-agent': `mcp-gangway/${version}`,
      // As in browsers: some middleboxes mangle Brotli where they can read it.
      'accept-encoding': parsed.protocol === 'https:' ? 'gzip, br' : 'gzip',
    });
    return { url, path: parsed.pathname + parsed.search, defaults, pool: poolFor(parsed) };
  }

  return {
    send({ method, url, headers, body }, handler) {
      if (last?.url !== url) last = routeTo(url);
      const { path, defaults, pool } = last;
      const request = { method, path, headers: headerList(headers, defaults), body: Buffer.from(body) };
      const exchange = new SocketExchange(request, handler);
      pool.send(exchange);
      return exchange;
    },
    async preconnect(url) {
      // A proxy that refuses the password must not be asked twice.
      if (hasProxy() || !URL.canParse(url) || new URL(url).protocol !== 'https:') return;
      poolFor(new URL(url)).preconnect();
      await new Promise((resolve) => setImmediate(resolve));
    },
    afterBatch: setImmediate,
    close() {
      for (const pool of pools.values()) pool.close();
      pools.clear();
      last = undefined;
    },
  };
}
