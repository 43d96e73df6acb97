// An error names the party at fault, and gives only advice that can help.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import * as http2 from 'node:http2';
import { createServer } from 'node:net';
import { after, describe, test } from 'node:test';
import * as tls from 'node:tls';
import { freePort, serve } from '../support/basics.mjs';
import { connected, fileWith, launch, openingError, scripted } from '../support/command.mjs';
import { behindTls, certify, INNER_HOST } from './network.mjs';

const certificates = certify({ after });
const { ca, caFile, key, cert } = certificates;
const INNER_URL = `https://${INNER_HOST}/mcp`;
const AUTHORITY_KEY = 'authorityKeyIdentifier=keyid:always';
const portOf = async (t, server) => (await serve(t, server)).port;
const tlsPort = (t, identity = { key, cert }) => portOf(t, tls.createServer(identity));
const plainPort = (t) => portOf(t, createHttpServer());
const replyingPort = (t, reply) =>
  portOf(
    t,
    createServer((socket) => socket.on('error', () => {}).once('data', () => socket.end(reply))),
  );

/** A self-signed certificate, signed anew by the authority with these extensions. */
function signed(t, file, days, extensions) {
  const authority = ['-CA', caFile, '-CAkey', caFile.replace(/pem$/, 'key')];
  const more = ['-days', days, '-clrext', '-extfile', fileWith(t, extensions.join('\n'))];
  return String(execFileSync('openssl', ['x509', '-in', file, ...authority, ...more], { stdio: 'pipe' }));
}

async function assertFails(t, args, env, code, expected, unwanted = /--ca-file/) {
  const { message, data } = await openingError(launch(t, args, { env }));
  assert.match(message, expected);
  assert.doesNotMatch(message, unwanted);
  assert.doesNotMatch(message, /use-system-ca|SSL routines|hunter2/);
  assert.equal(data.code, code);
}

describe('advice on TLS', { concurrency: 2 }, () => {
  const failsAt = (t, origin, ...rest) => assertFails(t, [origin, '--ca-file', caFile], {}, 'tls_failed', ...rest);

  test('an expired certificate is to be renewed', async (t) => {
    const own = certify(t).caFile;
    const expired = signed(t, own, '-1', ['subjectAltName=DNS:localhost', AUTHORITY_KEY]);
    const port = await tlsPort(t, { key: readFileSync(own.replace(/pem$/, 'key')), cert: expired });
    await failsAt(t, `https://localhost:${port}`, /has expired.*renewed/);
  });

  test('a wrong name is to be changed', async (t) =>
    failsAt(t, `https://127.0.0.1:${await tlsPort(t)}`, /another name.*Use a name/));

  test('https to a plain port points to http', async (t) =>
    failsAt(t, `https://localhost:${await plainPort(t)}`, /does not speak TLS.*http:\/\//));

  test('an incomplete chain is mended as the advice says', async (t) => {
    const issuer = certify(t);
    const intermediate = signed(t, issuer.caFile, '1', [
      'basicConstraints=CA:TRUE',
      'subjectKeyIdentifier=hash',
      AUTHORITY_KEY,
    ]);
    const url = `https://localhost:${await behindTls(t, await scripted(t), issuer)}/mcp`;
    await failsAt(t, url, /out of its chain.*--ca-file the root/, /expired/);
    await launch(t, [url, '--ca-file', fileWith(t, ca + intermediate)]).handshake();
  });
});

describe('advice on a proxy', { concurrency: 2 }, () => {
  const failsBehind = (t, HTTP_PROXY, code, expected, unwanted = /server is running|--ca-file/) =>
    assertFails(t, [INNER_URL], { HTTP_PROXY }, code, expected, unwanted);

  test('that is down gives its address', async (t) => {
    const host = `127.0.0.1:${await freePort()}`;
    await failsBehind(
      t,
      `socks5://me:hunter2@${host}`,
      'connection_failed',
      RegExp(`proxy at ${host} cannot be reached`),
    );
  });

  test('whose TLS fails does not blame the server', async (t) => {
    const [secure, plain] = [`localhost:${await tlsPort(t)}`, `localhost:${await plainPort(t)}`];
    await failsBehind(
      t,
      `https://${secure}`,
      'tls_failed',
      RegExp(`proxy at ${secure} has a cert.*--ca-file`),
      /the server/,
    );
    await failsBehind(t, `https://${plain}`, 'tls_failed', RegExp(`proxy at ${plain} does not speak TLS.*HTTP_PROXY`));
  });

  test('that refuses the tunnel has a code of a call that has not run', async (t) => {
    const port = await replyingPort(t, 'HTTP/1.1 403 Forbidden\r\n\r\n');
    await failsBehind(t, `127.0.0.1:${port}`, 'connection_failed', /proxy at 127\S+ refused to connect.*403/);
  });

  test('that wants a login tells a wrong password from an unsupported scheme', async (t) => {
    for (const [challenges, expected] of [
      [['Negotiate', 'NTLM'], /not supported \(Negotiate, NTLM\)/],
      [['Digest realm="a, Basic b", qop=auth'], /not supported \(Digest\)/],
      [['NTLM', 'basic realm="x"'], /refused the password given/],
    ]) {
      const lines = challenges.map((each) => `Proxy-Authenticate: ${each}\r\n`).join('');
      const port = await replyingPort(t, `HTTP/1.1 407 No\r\n${lines}\r\n`);
      await failsBehind(t, `http://me:hunter2@127.0.0.1:${port}`, 'credential_failed', expected);
    }
  });
});

describe('advice on the protocol', { concurrency: 2 }, () => {
  test('names --disable-http2 when the server speaks nothing else', async (t) => {
    for (const [scheme, server, code] of [
      ['https', http2.createSecureServer({ key, cert }), 'tls_failed'],
      ['http', http2.createServer(), 'bad_response'],
    ]) {
      await once(server.listen(0, '127.0.0.1'), 'listening');
      t.after(() => void server.close());
      const args = [`${scheme}://localhost:${server.address().port}`, '--ca-file', caFile, '--disable-http2'];
      await assertFails(t, args, {}, code, /Leave out --disable-http2/);
    }
  });

  test('points to https when a TLS port hangs up or sends an alert', async (t) => {
    const alerting = await replyingPort(t, Buffer.from([21, 3, 3, 0, 2, 2, 70]));
    await assertFails(t, [`http://localhost:${await tlsPort(t)}`], {}, 'connection_lost', /expects TLS.*https:\/\//);
    await assertFails(t, [`http://localhost:${alerting}`], {}, 'bad_response', /expects TLS.*https:\/\//);
  });

  test('says once that a broken call may have run', async (t) => {
    const tools = {
      early: (x) => x.socket.end(),
      late: (x) => x.socket.end('HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{'),
    };
    const { client } = await connected(t, [], { script: { tools } });
    for (const name of Object.keys(tools)) {
      const { message } = await client.error(client.call(name));
      assert.equal(message.match(/may have run/g).length, 1, message);
      assert.doesNotMatch(message, /https/);
    }
  });
});
