// Speaking to an HTTP proxy.
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { GangwayError } from '../../core/errors.ts';
import { load } from '../builtin.ts';
import type { ProxyServer } from '../proxy.ts';
import { loginRefused, loginUnsupported, proxyError } from './proxy-errors.ts';
import { type Address, authorityOf } from './tcp.ts';

/** As a list of names and values. */
export function proxyHeaders({ login }: ProxyServer): string[] {
  if (!login) return [];
  return ['proxy-authorization', `Basic ${Buffer.from(`${login.user}:${login.password}`).toString('base64')}`];
}

/** The schemes in a list of challenges, without their parameters (RFC 9110, 11.6.1). */
const schemesIn = (challenges: string): string[] =>
  challenges
    .replace(/"(\\.|[^"\\])*"/g, '')
    .split(',')
    .flatMap((part) => /^[\w-]{1,32}(?=$| +[^ =])/.exec(part.trim()) ?? []);

export function proxyRefusal(proxy: ProxyServer, { statusCode, headers }: IncomingMessage): GangwayError {
  if (statusCode !== 401 && statusCode !== 407)
    return proxyError('connection_failed', proxy, `refused to connect to the server (HTTP ${statusCode})`);
  const schemes = schemesIn(headers['proxy-authenticate'] ?? '');
  const takesPassword = schemes.length === 0 || schemes.some((scheme) => scheme.toLowerCase() === 'basic');
  return takesPassword ? loginRefused(proxy, `HTTP ${statusCode}`) : loginUnsupported(proxy, schemes.join(', '));
}

/** Resolves once `socket`, which is connected to the proxy, leads to `server`. */
export function openTunnel(socket: Socket, proxy: ProxyServer, server: Address): Promise<void> {
  const path = authorityOf(server);
  const [, authorization] = proxyHeaders(proxy);
  const headers = {
    host: path,
    connection: 'keep-alive',
    ...(authorization && { 'proxy-authorization': authorization }),
  };
  return new Promise((resolve, reject) => {
    load('node:http')
      .request({ method: 'CONNECT', path, headers, createConnection: () => socket })
      .on('connect', (response) =>
        (response.statusCode ?? 0) < 300 ? resolve() : reject(proxyRefusal(proxy, response)),
      )
      .on('error', reject)
      .end();
  });
}
