import assert from 'node:assert/strict';
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createServer } from 'node:net';
import { after, describe, test } from 'node:test';
import { freePort, NODE_20, serve, until } from '../support/basics.mjs';
import { COMMAND, connected, fileWith, launch, openingError, runToEnd, scripted } from '../support/command.mjs';
import { behindTls, certify, INNER_HOST, startProxy, startSocks } from './network.mjs';

const certificates = certify({ after });
const { ca, caFile } = certificates;
const INNER_URL = `https://${INNER_HOST}/mcp`;

async function secureServer(t, options, script) {
  const server = await scripted(t, script);
  const port = await behindTls(t, server, certificates, options);
  return { server, port, url: `https://localhost:${port}/mcp` };
}

describe('TLS', { concurrency: 2 }, () => {
  test('trusts --ca-file, also as it is after an export or a paste', async (t) => {
    const { url } = await secureServer(t);
    const untidy = `\uFEFFBag Attributes\n${certify(t).ca.trim()}${ca}`.replaceAll('\n', ' \r\n\r\n  ');
    for (const file of [caFile, fileWith(t, untidy)]) await launch(t, [url, '--ca-file', file]).handshake();
  });

  test('trusts a --ca-file in DER', async (t) => {
    const { url } = await secureServer(t);
    await launch(t, [url, '--ca-file', fileWith(t, new X509Certificate(ca).raw)]).handshake();
  });

  // SSL_CERT_FILE is where Linux keeps the store.
  const hasNoStore = COMMAND[0] === NODE_20 || process.platform !== 'linux';
  test("trusts the system's store, with or without a --ca-file", { skip: hasNoStore }, async (t) => {
    const { url } = await secureServer(t);
    for (const flags of [[], ['--ca-file', certify(t).caFile]])
      await launch(t, [url, ...flags], { env: { SSL_CERT_FILE: caFile } }).handshake();
  });

  test('trusts NODE_EXTRA_CA_CERTS, with or without a --ca-file', async (t) => {
    const { url } = await secureServer(t);
    for (const flags of [[], ['--ca-file', certify(t).caFile]])
      await launch(t, [url, ...flags], { env: { NODE_EXTRA_CA_CERTS: caFile } }).handshake();
  });

  test('sends nothing to a server that is not trusted, or has another name', async (t) => {
    const { server, url, port } = await secureServer(t);
    assert.match((await openingError(launch(t, [url]))).message, /TLS failed.*UNABLE_TO_VERIFY.*--ca-file/);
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

describe('a client certificate', { concurrency: 2 }, () => {
  const [own, stranger] = [certificates.issue('client'), certify({ after }).issue('stranger')];
  const demanding = { ca, requestCert: true, rejectUnauthorized: true };
  const flagsFor = ({ certFile, keyFile }) => ['--client-cert', certFile, '--client-key', keyFile];

  test('is shown from two files, from one with the chain upside down, or in DER', async (t) => {
    const { url } = await secureServer(t, demanding);
    const der = {
      certFile: fileWith(t, new X509Certificate(own.cert).raw),
      keyFile: fileWith(t, createPrivateKey(own.key).export({ format: 'der', type: 'pkcs1' })),
    };
    const joined = fileWith(t, `\uFEFF${own.key}${ca}${own.cert}`.replaceAll('\n', '\r\n'));
    for (const flags of [flagsFor(own), ['--client-cert', joined], flagsFor(der)])
      await launch(t, [url, '--ca-file', caFile, ...flags]).handshake();
  });

  const peers = {
    'TLS 1.3': (t) => secureServer(t, demanding),
    'TLS 1.2': (t) => secureServer(t, { ...demanding, maxVersion: 'TLSv1.2' }),
    async 'HTTP/2'(t) {
      const server = await scripted(t, { http2: { ...certificates, ...demanding } });
      return { server, url: `https://localhost:${server.port}/mcp` };
    },
  };
  for (const [name, startPeer] of Object.entries(peers)) {
    test(`that is missing or refused is tls_failed, on ${name}`, async (t) => {
      const { server, url } = await startPeer(t);
      for (const flags of [[], flagsFor(stranger)]) {
        const { message, data } = await openingError(launch(t, [url, '--ca-file', caFile, ...flags]));
        assert.match(message, /client certificate.*--client-cert/);
        assert.equal(data.code, 'tls_failed');
      }
      assert.deepEqual(server.log, []);
      await launch(t, [url, '--ca-file', caFile, ...flagsFor(own)]).handshake();
    });
  }

  test('is not shown to another origin', async (t) => {
    const other = await secureServer(t, demanding);
    const { url } = await secureServer(t, demanding, {
      intercept: (x) => (x.send(307, '', { location: other.url }), true),
    });
    assert.equal((await openingError(launch(t, [url, '--ca-file', caFile, ...flagsFor(own)]))).data.code, 'tls_failed');
    assert.deepEqual(other.server.log, []);
  });

  test('that cannot be used is refused at the start', async (t) => {
    const url = 'https://localhost:1/mcp';
    const sealed = createPrivateKey(own.key).export({
      format: 'pem',
      type: 'pkcs8',
      cipher: 'aes-128-cbc',
      passphrase: 'p',
    });
    for (const [args, reason] of [
      [[url, '--client-key', own.keyFile], /needs --client-cert/],
      [[url, '--client-cert', own.certFile], /no private key.*--client-key/],
      [[url, ...flagsFor({ ...own, keyFile: stranger.keyFile })], /does not belong/],
      [[url, ...flagsFor({ ...own, keyFile: fileWith(t, sealed) })], /passphrase/],
      [['http://localhost:1/mcp', ...flagsFor(own)], /https URL/],
    ]) {
      const { code, stderr } = await runToEnd(t, args);
      assert.match(stderr, reason);
      assert.equal(code, 2);
    }
  });
});

describe('a SOCKS proxy', { concurrency: 2 }, () => {
  test('carries HTTP/2 and plain HTTP, takes a login, and resolves the name', async (t) => {
    const [secure, plain] = [await scripted(t, { http2: certificates }), await scripted(t)];
    const proxy = await startSocks(t, '-u', 'me', '-P', 'p@ss word');
    for (const [variable, scheme, url] of [
      ['HTTPS_PROXY', 'socks5h', `https://localhost:${secure.port}/mcp`],
      ['all_proxy', 'socks5', `http://localhost:${plain.port}/mcp`],
    ]) {
      const env = { [variable]: `${scheme}://me:p%40ss%20word@${proxy.host}` };
      const client = launch(t, [url, '--enable-proxy', '--ca-file', caFile], { env });
      await client.handshake();
      await client.result(client.call());
      await until(() => proxy.stderr.includes(`connected to ${new URL(url).host}`), "the proxy's log");
    }
    assert.equal(secure.runs[0].httpVersion, '2.0');
  });

  test('that refuses the login, or wants one, is named', async (t) => {
    const { url } = await scripted(t);
    const { host } = await startSocks(t, '-u', 'me', '-P', 'right');
    for (const login of ['me:hunter2@', '']) {
      const env = { ALL_PROXY: `socks5://${login}${host}` };
      const { message, data } = await openingError(launch(t, [url, '--enable-proxy'], { env }));
      assert.match(message, login ? /proxy at 127\S+ refused the password given/ : /proxy at 127\S+ wants a login/);
      assert.doesNotMatch(message, /hunter2/);
      assert.equal(data.code, 'credential_failed');
    }
  });

  test('of version 4 is given an address, and of 4a a name', async (t) => {
    for (const [scheme, expected] of [
      ['socks4', '\x7f\0\0\x01\0'],
      ['socks4a', '\0\0\0\x01\0localhost\0'],
    ]) {
      let asked;
      const { port } = await serve(
        t,
        createServer((socket) => socket.on('error', () => {}).once('data', (bytes) => (asked = bytes))),
      );
      const env = { ALL_PROXY: `${scheme}://127.0.0.1:${port}` };
      const client = launch(t, ['http://localhost:258/mcp', '--enable-proxy'], { env });
      client.send(client.draftInitialize());
      assert.equal((await until(() => asked)).toString('latin1'), `\x04\x01\x01\x02${expected}`);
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
      [['--enable-proxy'], '::1,127.0.0.0/8', false],
      [['--enable-proxy'], `127.0.0.1:${server.port}`, false],
      [['--enable-proxy'], '127.0.0.1:1 10.0.0.0/8 127.0.0.0/99', true],
    ];
    for (const [flags, NO_PROXY, isUsed] of cases) {
      const { asked, host } = await startProxy(t, server.port);
      await launch(t, [server.url, ...flags], { env: { HTTP_PROXY: `http://${host}`, NO_PROXY } }).handshake();
      assert.equal(asked.length > 0, isUsed, `${flags} ${NO_PROXY}`);
    }
  });

  test('may itself be behind TLS', async (t) => {
    const server = await scripted(t, { http2: certificates });
    const { asked, host } = await startProxy(t, server.port);
    const front = await behindTls(t, { port: Number(host.split(':')[1]) }, certificates);
    await launch(t, [INNER_URL, '--ca-file', caFile], {
      env: { HTTPS_PROXY: `https://localhost:${front}` },
    }).handshake();
    assert.deepEqual([asked.length, server.log[0].httpVersion], [1, '2.0']);
  });

  test('that refuses the password is named, and is not asked again', async (t) => {
    for (const url of [INNER_URL, `http://${INNER_HOST}/mcp`]) {
      const { asked, host } = await startProxy(t, (await scripted(t)).port, { login: 'me:right' });
      const client = launch(t, [url, '--allow-http'], { env: { HTTP_PROXY: `http://me:wrong@${host}` } });
      assert.match((await openingError(client)).message, /proxy at 127\S+ refused the password given.*407/);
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

  test('that is misspelt does not matter to a server that NO_PROXY names', (t) =>
    connected(t, ['--enable-proxy'], { env: { ALL_PROXY: 'gopher://x', NO_PROXY: '*' } }));
});
