import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { createServer } from 'node:net';
import { describe, test } from 'node:test';
import { decodeProtectedHeader } from 'jose';
import { at, CLI, freePort, sleep, start, until } from '../support/basics.mjs';
import { launch, sandboxWith } from '../support/command.mjs';
import { connectHttp, connectStdio } from '../support/sdk.mjs';
import { running, seenIn, SERVER } from './scene.mjs';

const probe = createServer().listen(0, '::1');
const hasIpv6 = await once(probe, 'listening').then(
  () => Boolean(probe.close()),
  () => false,
);

describe('run', { concurrency: 2 }, () => {
  test("serves the official SDK's client, with a token that jose verifies", async (t) => {
    const peer = await connectStdio(t, 'handshake', ['run', '--scope', 'a:read, b:write c', '--', ...SERVER]);
    const { claims, token, env, host } = seenIn(await peer.call('whoami'));
    const { jti, iat, exp, ...rest } = claims;
    assert.deepEqual(rest, {
      iss: env.OAUTH_ISSUER,
      aud: `http://localhost:${env.PORT}/mcp`,
      sub: 'mcp-gangway',
      client_id: 'mcp-gangway',
      scope: 'a:read b:write c',
    });
    assert.equal(exp - iat, 3600);
    assert.match(jti, /^[\w-]{20,}$/);
    assert.ok(decodeProtectedHeader(token).kid);
    assert.equal(env.OAUTH_JWKS_URL, `${env.OAUTH_ISSUER}/.well-known/jwks.json`);
    assert.equal(host, `localhost:${env.PORT}`);
  });

  test("works under npm's mcp-proxy", async (t) => {
    const port = await freePort();
    const words = ['--host', '127.0.0.1', '--port', `${port}`, '--', process.execPath, CLI, 'run', '--', ...SERVER];
    const proxy = start(t, process.execPath, [at('tests/node_modules/mcp-proxy/dist/bin/mcp-proxy.mjs'), ...words], {
      env: sandboxWith(t).env,
    });
    await until(() => fetch(`http://127.0.0.1:${port}/ping`).catch(() => assert.equal(proxy.child.exitCode, null)));
    const peer = await connectHttp(t, 'handshake', `http://127.0.0.1:${port}/mcp`);
    assert.equal(seenIn(await peer.call('whoami')).claims.sub, 'mcp-gangway');
  });

  test("puts both of the server's outputs on stderr, and no key or token anywhere", async (t) => {
    const sandbox = sandboxWith(t);
    const client = await running(t, ['--debug'], [], { env: sandbox.env });
    const { token, env, words } = await client.whoami();
    await until(() => /▲ Starting/.test(client.bridge.stderr) && /is noisy/.test(client.bridge.stderr));
    assert.deepEqual([client.garbage, client.inbox], [[], []]);
    assert.ok(!client.bridge.stderr.includes(token));
    assert.doesNotMatch(JSON.stringify([env, words, client.bridge.stderr]), /PRIVATE KEY|MIIE/);
    assert.deepEqual(sandbox.files(), []);
  });

  test('holds what comes during the boot, and renews tokens so that none is ever refused', async (t) => {
    const client = launch(t, ['run', '--token-ttl', '4', '--', ...SERVER, '--delay', '4000']);
    client.send(client.draftInitialize());
    client.notify('notifications/initialized');
    const ids = new Set();
    for (let seen; ids.size < 3; await sleep(100)) {
      seen = seenIn(await client.result(client.call('whoami')));
      ids.add(seen.claims.jti);
      assert.equal(seen.refusals, 0);
    }
  });

  test('takes its options from flags, and fills placeholders', async (t) => {
    const port = await freePort();
    const flags = [
      ['--port', `${port}`, '--path', 'api/rpc', '--audience', 'urn:test:{port}', '--subject', 'ci'],
      ['--claim', 'roles=["admin"]', '--claim', 'client_id=null', '--token-ttl', '600'],
      ['--env', 'ALL={port} {issuer} {jwks_url} {audience} {other} a=b'],
    ];
    const env = { OAUTH_INTROSPECT_URL: 'x', OAUTH_ISSUER: 'x', KEPT: 'yes', BRIDGE_GATEWAY_PORT: '1' };
    const client = await running(t, flags.flat(), ['--path', '/api/rpc', 'on:{port}', '$HOME {audience}'], { env });
    const seen = await client.whoami();
    const { aud, sub, roles, client_id, scope, iat, exp, iss } = seen.claims;
    assert.deepEqual([aud, sub, roles, exp - iat], [`urn:test:${port}`, 'ci', ['admin'], 600]);
    assert.deepEqual([client_id, scope], [undefined, undefined]);
    assert.equal(seen.env.ALL, `${port} ${iss} ${iss}/.well-known/jwks.json ${aud} {other} a=b`);
    assert.deepEqual(seen.words.slice(2), [`on:${port}`, `$HOME ${aud}`]);
    assert.deepEqual([seen.env.OAUTH_INTROSPECT_URL, seen.env.KEPT], [undefined, 'yes']);
  });

  test('takes its port and scopes from the environment, and keeps a proxy out of the way', async (t) => {
    const [port, proxy] = [await freePort(), `http://127.0.0.1:${await freePort()}`];
    const env = { BRIDGE_GATEWAY_PORT: `${port}`, BRIDGE_SCOPES: 'a,b', HTTP_PROXY: proxy, NO_PROXY: 'inner.test' };
    const seen = await (await running(t, ['--enable-proxy'], [], { env })).whoami();
    assert.deepEqual([seen.env.PORT, seen.claims.scope], [`${port}`, 'a b']);
    assert.equal(seen.env.NO_PROXY, 'inner.test,127.0.0.1');
  });

  test('finds a server that listens on IPv6 only', { skip: !hasIpv6 }, async (t) => {
    const { host, env } = await (await running(t, [], ['--host', '::1'])).whoami();
    assert.equal(host, `localhost:${env.PORT}`);
  });

  test("sends a fixed header in place of a token, and takes the relay's flags", async (t) => {
    const flags = ['--header', 'Authorization: Bearer fixed', '--ignore-tool', 'crash'];
    const client = await running(t, flags, ['--secret', 'fixed']);
    assert.equal((await client.whoami()).token, 'fixed');
    assert.equal((await client.result(client.request('tools/list'))).tools.length, 1);
  });

  test("the issuer's listener gives public documents to its own name, and no token", async (t) => {
    const { env, token } = await (await running(t)).whoami();
    const issuer = env.OAUTH_ISSUER;
    assert.match(issuer, /^http:\/\/127\.0\.0\.1:\d+$/);
    const { keys } = await (await fetch(env.OAUTH_JWKS_URL)).json();
    assert.deepEqual(Object.keys(keys[0]).sort(), ['alg', 'e', 'kid', 'kty', 'n', 'use']);
    assert.deepEqual([keys.length, keys[0].kid], [1, decodeProtectedHeader(token).kid]);
    assert.equal(Buffer.from(keys[0].n, 'base64url').length * 8, 2048);
    for (const name of ['oauth-authorization-server', 'openid-configuration']) {
      const metadata = await (await fetch(`${issuer}/.well-known/${name}?x=1`)).json();
      assert.deepEqual([metadata.issuer, metadata.jwks_uri], [issuer, env.OAUTH_JWKS_URL]);
      const body = new URLSearchParams({ grant_type: 'client_credentials' });
      assert.equal((await fetch(metadata.token_endpoint, { method: 'POST', body })).status, 404);
      assert.equal((await fetch(metadata.authorization_endpoint)).status, 404);
    }
    const { port } = new URL(issuer);
    for (const [host, status] of [
      [`localhost:${port}`, 200],
      [`rebound.test:${port}`, 403],
      ['127.0.0.1', 403],
    ]) {
      const [response] = await once(request(env.OAUTH_JWKS_URL, { headers: { host } }).end(), 'response');
      assert.equal(response.resume().statusCode, status, host);
    }
  });
});
