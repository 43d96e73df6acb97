// A certificate authority, a TLS front and an HTTP proxy, all on loopback.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import * as tls from 'node:tls';
import { scratch, serve } from '../support/basics.mjs';

/** A name that only the proxy below can resolve. */
export const INNER_HOST = 'mcp.gangway.test';

/** An authority, and a certificate from it for `localhost` and `INNER_HOST`. */
export function certify(t) {
  const cwd = scratch(t);
  const issue = (name, ...more) => {
    const words = `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem`;
    execFileSync('openssl', [...words.split(' '), ...more], { cwd, stdio: 'pipe' });
  };
  issue('ca');
  const extensions = [`subjectAltName=DNS:localhost,DNS:${INNER_HOST}`, 'basicConstraints=CA:FALSE'];
  issue('server', '-CA', 'ca.pem', '-CAkey', 'ca.key', ...extensions.flatMap((each) => ['-addext', each]));
  const read = (name) => readFileSync(join(cwd, name), 'utf8');
  return { caFile: join(cwd, 'ca.pem'), ca: read('ca.pem'), key: read('server.key'), cert: read('server.pem') };
}

const splice = (socket, port) => pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});

/** Resolves to a port on which `server` can be reached over TLS. */
export async function behindTls(t, server, { key, cert }) {
  return (
    await serve(
      t,
      tls.createServer({ key, cert }, (socket) => splice(socket, server.port)),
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
