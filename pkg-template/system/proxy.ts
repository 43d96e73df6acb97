// The HTTP proxy that the environment names.
import type { Dispatcher, ProxyAgent } from 'undici';
import { GangwayError } from '../core/errors.ts';
import { classify } from '../core/http.ts';

/** Takes the name in lower case, which wins over the upper as it does for curl. */
export const proxyVariable = (name: string): string =>
  (process.env[name] || process.env[name.toUpperCase()] || '').trim();

export const hasProxy = (): boolean => Boolean(proxyVariable('http_proxy') || proxyVariable('https_proxy'));

/** `timeoutMs` is how long the proxy may take to open a tunnel. */
export function proxyAgent(options: Omit<ProxyAgent.Options, 'uri'>, timeoutMs: number): Dispatcher {
  // Other tools take a proxy without a scheme as HTTP.
  const urlIn = (name: string) => proxyVariable(name).replace(/^(?!$|\w+:\/\/)/, 'http://');
  // Loaded only now, because it loads TLS.
  const EnvHttpProxyAgent: typeof import('undici').EnvHttpProxyAgent = require('undici/lib/dispatcher/env-http-proxy-agent.js');
  const Pool: typeof import('undici').Pool = require('undici/lib/dispatcher/pool.js');
  const connect: Dispatcher['connect'] = require('undici/lib/api/api-connect.js');
  try {
    return new EnvHttpProxyAgent({
      ...options,
      httpProxy: urlIn('http_proxy'),
      httpsProxy: urlIn('https_proxy'),
      noProxy: proxyVariable('no_proxy'),
      // Proxies commonly allow a tunnel to port 443 alone, so plain HTTP is forwarded instead.
      proxyTunnel: false,
      factory: (origin, own) => new Pool(origin, { ...options, ...own }),
      clientFactory: (origin, own) =>
        Object.assign(new Pool(origin, { ...own, headersTimeout: timeoutMs }), { connect }),
    });
  } catch {
    throw new GangwayError('invalid_option', 'HTTP_PROXY or HTTPS_PROXY is not a URL like http://proxy.example:3128.');
  }
}

/** The status with which a proxy has refused, which undici gives in its text alone. */
export const refusalIn = (error: Error): number => Number(/^Proxy [a-z ]+ \((\d+)\)/i.exec(error.message)?.[1] ?? 0);

/** Names a failure to connect where a proxy may be to blame. */
export function proxyFailure(error: Error): GangwayError {
  const status = refusalIn(error);
  if (!status) {
    const { code, message } = classify(error, 'connection_failed');
    return new GangwayError(code, `${message} A proxy is set: check HTTPS_PROXY, HTTP_PROXY and NO_PROXY.`);
  }
  const refusal = `The proxy refused to connect, with HTTP ${status}.`;
  // A failed connection is tried again, and a wrong password must not be: proxies lock accounts.
  if (status === 401 || status === 407)
    return new GangwayError(
      'credential_failed',
      `${refusal} Put its user name and password in its URL, percent-encoded.`,
    );
  const code = status >= 500 ? 'connection_failed' : 'http_status';
  return new GangwayError(code, `${refusal} Check the URL, or add its host to NO_PROXY.`);
}
