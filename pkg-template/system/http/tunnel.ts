// Speaking to an HTTP proxy.
import type { Socket } from 'node:net';
import { GangwayError } from '../../core/errors.ts';
import { load } from '../builtin.ts';
import type { ProxyServer } from '../proxy.ts';
import type { Address } from './tcp.ts';

/** As a list of names and values. */
export function proxyHeaders({ login }: ProxyServer): string[] {
  if (!login) return [];
  return ['proxy-authorization', `Basic ${Buffer.from(`${login.user}:${login.password}`).toString('base64')}`];
}

/** A failed connection is tried again, and a wrong password must not be: proxies lock accounts. */
export const loginRefused = (refusal: string): GangwayError =>
  new GangwayError('credential_failed', `${refusal} Put its user name and password in its URL, percent-encoded.`);

export function proxyRefusal(status: number): GangwayError {
  const refusal = `The proxy refused to connect, with HTTP ${status}.`;
  if (status === 401 || status === 407) return loginRefused(refusal);
  const code = status >= 500 ? 'connection_failed' : 'http_status';
  return new GangwayError(code, `${refusal} Check the URL, or add its host to NO_PROXY.`);
}

/** Resolves once `socket`, which is connected to the proxy, leads to `server`. */
export function openTunnel(socket: Socket, proxy: ProxyServer, { host, port }: Address): Promise<void> {
  const path = `${host.includes(':') ? `[${host}]` : host}:${port}`;
  const [, authorization] = proxyHeaders(proxy);
  const headers = {
    host: path,
    connection: 'keep-alive',
    ...(authorization && { 'proxy-authorization': authorization }),
  };
  return new Promise((resolve, reject) => {
    load('node:http')
      .request({ method: 'CONNECT', path, headers, createConnection: () => socket })
      .on('connect', ({ statusCode = 0 }) => (statusCode < 300 ? resolve() : reject(proxyRefusal(statusCode))))
      .on('error', reject)
      .end();
  });
}
