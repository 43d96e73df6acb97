// A certificate authority, a TLS front and proxies, all on loopback.
import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import * as tls from 'node:tls';
import { certifyIn } from '../acceptance/faults/lib/certificates.mjs';
import { freePort, scratch, serve, start, until } from '../support/basics.mjs';

/** A name that only the proxy below can resolve. */
export const INNER_HOST = 'mcp.gangway.test';

/** An authority, and a certificate from it for `localhost` and `INNER_HOST`. */
export const certify = (t) => certifyIn(scratch(t), `DNS:localhost,DNS:${INNER_HOST}`);

const splice = (socket, port) => pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});

/** Resolves to a port on which `server` can be reached over TLS. */
export async function behindTls(t, server, { key, cert }, options) {
  return (
    await serve(
      t,
      tls.createServer({ key, cert, ...options }, (socket) => splice(socket, server.port)),
    )
  ).port;
}

/** Tunnels or forwards to `port` on loopback, whatever name it is asked for. `asked` lists each request. */
export async function startProxy(t, port, { login, isMute } = {}) {
  const asked = [];
  function admits({ method, url, headers }) {
    asked.push({ method, url, headers });
    return !login || headers['proxy-authorization'] === `Basic ${btoa(login)}`;
  }
  const proxy = createServer((incoming, response) => {
    if (!admits(incoming)) return response.writeHead(407).end('Who are you?');
    const { method, headers, url } = incoming;
    const outgoing = request({ host: '127.0.0.1', port, method, headers, path: new URL(url).pathname }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      pipeline(answer, response, () => {});
    });
    incoming.pipe(outgoing).on('error', () => response.destroy());
  });
  proxy.on('connect', (incoming, socket) => {
    const isAdmitted = admits(incoming);
    socket.on('error', () => {});
    t.after(() => socket.destroy());
    if (isMute) return;
    if (!isAdmitted) return socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    socket.write('HTTP/1.1 200 Connection Established\r\n\r\n');
    splice(socket, port);
  });
  return { asked, host: `127.0.0.1:${(await serve(t, proxy)).port}` };
}

/** Starts microsocks. Its stderr has a line for each connection that it makes. */
export async function startSocks(t, ...flags) {
  const port = await freePort();
  const proxy = start(t, 'microsocks', ['-i', '127.0.0.1', '-p', String(port), ...flags]);
  const isListening = () =>
    new Promise((resolve) => {
      const socket = connect(port, '127.0.0.1', () => resolve(socket.destroy())).on('error', () => resolve(false));
    });
  await until(isListening, 'microsocks');
  return Object.assign(proxy, { host: `127.0.0.1:${port}` });
}
