// Speaking to a SOCKS proxy. Loaded only when the environment names one.
import type { Socket } from 'node:net';
import { messageOf } from '../../core/errors.ts';
import type { ProxyServer } from '../proxy.ts';
import { loginRefused, loginUnsupported } from './proxy-errors.ts';
import { ERRORS, SocksClient } from './socks-library.ts';
import { type Address, resolveHost } from './tcp.ts';

/** The dialer keeps the time, and the library takes no "never". */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Resolves once `socket`, which is connected to the proxy, leads to `server`. */
export async function openSocksTunnel(socket: Socket, proxy: ProxyServer, server: Address): Promise<void> {
  const { host, port, scheme, login } = proxy;
  // Every later version takes a name, which the proxy may be alone in knowing.
  const [resolved] = scheme === 'socks4' ? await resolveHost(server.host, 4) : [];
  try {
    await SocksClient.createConnection({
      command: 'connect',
      existing_socket: socket,
      proxy: { host, port, type: scheme.startsWith('socks4') ? 4 : 5, userId: login?.user, password: login?.password },
      destination: { host: resolved?.address ?? server.host, port: server.port },
      timeout: LONGEST_TIMER_MS,
    });
  } catch (error) {
    // Its errors have no codes, but it exports the constants that it makes them of.
    const takesNoneOffered = messageOf(error) === ERRORS.InvalidSocks5InitialHandshakeNoAcceptedAuthType;
    if (takesNoneOffered && login) throw loginUnsupported(proxy, 'SOCKS without a password');
    if (takesNoneOffered || messageOf(error) === ERRORS.Socks5AuthenticationFailed) throw loginRefused(proxy, 'SOCKS');
    throw error;
  }
}
