import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { freePort } from '../support/basics.mjs';
import { connected, fileWith, launch, openingError, runToEnd, scripted } from '../support/command.mjs';
import { behindTls, certify, INNER_HOST, startProxy } from './network.mjs';

const certificates = certify({ after });
const { ca, caFile } = certificates;
const INNER_URL = `https://${INNER_HOST}/mcp`;

async function secureServer(t) {
  const server = await scripted(t);
  const port = await behindTls(t, server, certificates);
  return { server, port, url: `https://localhost:${port}/mcp` };
}

describe('TLS', { concurrency: 2 }, () => {
  test('trusts --ca-file, also as it is after an export or a paste', async (t) => {
    const { url } = await secureServer(t);
    const untidy = `\uFEFFBag Attributes\n${certify(t).ca.trim()}${ca}`.replaceAll('\n', ' \r\n\r\n  ');
    for (const file of [caFile, fileWith(t, untidy)]) await launch(t, [url, '--ca-file', file]).handshake();
  });

  test('trusts NODE_EXTRA_CA_CERTS, with or without a --ca-file', async (t) => {
    const { url } = await secureServer(t);
    for (const flags of [[], ['--ca-file', certify(t).caFile]])
      await launch(t, [url, ...flags], { env: { NODE_EXTRA_CA_CERTS: caFile } }).handshake();
  });

  test('sends nothing to a server that is not trusted, or has another name', async (t) => {
    const { server, url, port } = await secureServer(t);
    assert.match((await openingError(launch(t, [url]))).message, /TLS failed.*--ca-file.*UNABLE_TO_VERIFY/);
    const byAddress = launch(t, [`https://127.0.0.1:${port}/mcp`, '--ca-file', caFile]);
    assert.match((await openingError(byAddress)).message, /TLS failed.*ALTNAME/);
    assert.deepEqual(server.log, []);
  });

  test('is named as the cause when the server speaks plain HTTP', async (t) => {
    const { url } = await scripted(t);
    assert.match((await openingError(launch(t, [url.replace('http', 'https')]))).message, /TLS failed/);
  });

  test('refuses a --ca-file that holds a key or half a certificate', async (t) => {
    const { url } = await secureServer(t);
    for (const [content, reason] of [
      [certificates.key, /no certificate/],
      [ca + ca.slice(0, 500), /certificate 2 is damaged/],
    ]) {
      const { code, stderr } = await runToEnd(t, [url, '--ca-file', fileWith(t, content)]);
      assert.match(stderr, reason);
      assert.equal(code, 2);
    }
  });
});

describe('a proxy', { concurrency: 2 }, () => {
  test("tunnels HTTPS by default, and neither end sees the other's credential", async (t) => {
    const { server, port } = await secureServer(t);
    const { asked, host } = await startProxy(t, port, { login: 'me:p@ss word' });
    const env = { HTTPS_PROXY: `http://me:p%40ss%20word@${host}`, NO_PROXY: 'other.test', TOKEN: 'for-the-server' };
    const client = launch(t, [INNER_URL, '--ca-file', caFile, '--bearer-env', 'TOKEN', '--debug'], { env });
    await client.handshake();
    await client.result(client.call());
    assert.equal(asked[0].url, `${INNER_HOST}:443`);
    assert.doesNotMatch(JSON.stringify(asked), /for-the-server/);
    const { headers } = server.runs[0];
    assert.deepEqual([headers.host, headers['proxy-authorization']], [INNER_HOST, undefined]);
    assert.doesNotMatch(client.bridge.stderr, /p%40ss|p@ss/);
  });

  test('forwards plain HTTP without a tunnel, and may be named without a scheme', async (t) => {
    const { asked, host } = await startProxy(t, (await scripted(t)).port);
    await launch(t, [`http://${INNER_HOST}/mcp`, '--allow-http'], { env: { http_proxy: host } }).handshake();
    assert.deepEqual([asked[0].method, asked[0].url], ['POST', `http://${INNER_HOST}/mcp`]);
  });

  test('is used for loopback only with --enable-proxy, and then not if NO_PROXY names it', async (t) => {
    const server = await scripted(t);
    const cases = [
      [[], '', false],
      [['--enable-proxy'], '', true],
      [['--enable-proxy'], 'a.test, 127.0.0.1', false],
    ];
    for (const [flags, NO_PROXY, isUsed] of cases) {
      const { asked, host } = await startProxy(t, server.port);
      await launch(t, [server.url, ...flags], { env: { HTTP_PROXY: `http://${host}`, NO_PROXY } }).handshake();
      assert.equal(asked.length > 0, isUsed, `${flags} ${NO_PROXY}`);
    }
  });

  test('that refuses the password is named, and is not asked again', async (t) => {
    for (const url of [INNER_URL, `http://${INNER_HOST}/mcp`]) {
      const { asked, host } = await startProxy(t, (await scripted(t)).port, { login: 'me:right' });
      const client = launch(t, [url, '--allow-http'], { env: { HTTP_PROXY: `http://me:wrong@${host}` } });
      assert.match((await openingError(client)).message, /proxy refused.*407.*password/);
      assert.equal(asked.length, 1);
    }
  });

  test('that is down, mute or misspelt is named', async (t) => {
    const mute = await startProxy(t, 0, { isMute: true });
    const proxies = [`127.0.0.1:${await freePort()}`, mute.host, 'http://me:hunter2@[oops'];
    const clients = proxies.map((HTTPS_PROXY) =>
      launch(t, [INNER_URL, '--connect-timeout', '1'], { env: { HTTPS_PROXY } }),
    );
    for (const { message } of await Promise.all(clients.map(openingError))) {
      assert.match(message, /ECONNREFUSED.*HTTPS_PROXY|Timeout.*HTTPS_PROXY|HTTPS_PROXY is not a URL/);
      assert.doesNotMatch(message, /hunter2/);
    }
  });

  test('that is misspelt does not matter to a server on loopback', (t) =>
    connected(t, [], { env: { HTTP_PROXY: 'http://[oops' } }));
});
