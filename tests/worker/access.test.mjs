// Who gets into the gateway.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { SignJWT, UnsecuredJWT } from 'jose';
import { User } from '../acceptance/faults/lib/user.mjs';
import { CLI, until } from '../support/basics.mjs';
import { launchChromium } from '../support/chromium.mjs';
import { signInAt, startOidc } from '../support/oidc.mjs';
import { ERAS, connect, exercise, startServer } from '../support/sdk.mjs';
import { startIssuer } from './issuer.mjs';
import {
  answerOf,
  bearer,
  fronting,
  openSession,
  post,
  postModern,
  request,
  startGateway,
  toolCall,
} from './scene.mjs';

const statusFor = async (url, headers) => (await postModern(url, toolCall('read_note'), headers)).status;

test('with no way in configured it refuses to serve, unless anonymous access is asked for', async (t) => {
  const upstream = { url: (await startServer(t, 'modern')).url };
  const gateway = await startGateway(t, { upstream, token: '' });
  assert.equal(await statusFor(gateway.url, bearer('')), 503);
  await until(() => gateway.output().includes('allowAnonymous'), 'the reason');
  await gateway.restart({ upstream, allowAnonymous: true });
  assert.equal(await statusFor(gateway.url, {}), 200);
});

test('the shared token is required whole', async (t) => {
  const { url } = await fronting(t, await startServer(t, 'modern'), { token: 'secret\n' });
  for (const headers of [{}, bearer('secre'), bearer('secrets'), { authorization: 'Basic secret' }])
    assert.equal(await statusFor(url, headers), 401);
  assert.equal(await statusFor(url, { authorization: 'bearer secret' }), 200);
});

test('with a JWT issuer', async (t) => {
  const [server, issuer, stranger] = [await startServer(t, 'modern'), await startIssuer(t), await startIssuer(t)];
  const jwt = { ...issuer.options, scopes: ['read'] };
  const { url, origin } = await startGateway(t, { upstream: { url: server.url }, jwt });

  await t.test('the challenge leads to the metadata', async () => {
    const challenge = (await postModern(url, toolCall('echo'), {})).headers.get('www-authenticate');
    const address = `${origin}/.well-known/oauth-protected-resource/mcp`;
    assert.equal(challenge, `Bearer realm="mcp", scope="read", resource_metadata="${address}"`);
    const metadata = await (await fetch(address)).json();
    assert.deepEqual([metadata.resource, metadata.authorization_servers], [url, [issuer.url]]);
  });

  await t.test('each flaw in a token is refused', async () => {
    const flawed = {
      expired: await issuer.sign({ exp: Math.floor(Date.now() / 1000) - 60 }),
      early: await issuer.sign({ nbf: Math.floor(Date.now() / 1000) + 600 }),
      endless: await issuer.sign({ exp: undefined }),
      audience: await issuer.sign({ aud: 'https://other.example' }),
      issuer: await issuer.sign({ iss: stranger.url }),
      nobody: await issuer.sign({ sub: undefined }),
      foreign: await stranger.sign({ iss: issuer.url }),
      unpinned: await issuer.sign({}, 'RS384'),
      critical: await issuer.sign({}, 'RS256', { crit: ['extension'], extension: 'unknown' }),
      unsigned: new UnsecuredJWT(issuer.claims()).encode(),
      symmetric: await new SignJWT(issuer.claims()).setProtectedHeader({ alg: 'HS256' }).sign(new Uint8Array(32)),
    };
    for (const [flaw, token] of Object.entries(flawed)) assert.equal(await statusFor(url, bearer(token)), 401, flaw);
    assert.equal(await statusFor(url, bearer(await issuer.sign({ scope: 'other' }))), 403);
    assert.deepEqual(server.calls, []);
  });

  await t.test('keys are cached, and follow a rotation', async () => {
    for (const sub of ['a', 'b', 'c']) assert.equal(await statusFor(url, bearer(await issuer.sign({ sub }))), 200);
    assert.equal(issuer.keyRequests, 1);
    const old = await issuer.sign();
    issuer.rotate();
    assert.equal(await statusFor(url, bearer(await issuer.sign())), 200);
    assert.equal(await statusFor(url, bearer(old)), 401);
  });

  await t.test("a session is its caller's alone", async () => {
    const session = await openSession(url, bearer(await issuer.sign({ sub: 'first' })));
    const as = async (sub) => ({ ...session.headers, ...bearer(await issuer.sign({ sub })) });
    assert.equal((await post(url, toolCall('read_note'), await as('second'))).status, 404);
    assert.equal((await fetch(url, { method: 'DELETE', headers: await as('second') })).status, 404);
    assert.equal((await post(url, toolCall('read_note'), await as('first'))).status, 200);
  });
});

test('requests that come together share one fetch of the keys', async (t) => {
  const [server, issuer] = [await startServer(t, 'modern'), await startIssuer(t)];
  const { url } = await startGateway(t, { upstream: { url: server.url }, jwt: issuer.options });
  issuer.delayMs = 300;
  for (const keyRequests of [1, 2]) {
    const tokens = await Promise.all(Array.from({ length: 20 }, (_, index) => issuer.sign({ sub: `${index}` })));
    assert.deepEqual(await Promise.all(tokens.map((token) => statusFor(url, bearer(token)))), Array(20).fill(200));
    assert.equal(issuer.keyRequests, keyRequests);
    issuer.rotate();
  }
});

test('metadata leaves out an empty list of scopes', async (t) => {
  const [server, issuer] = [await startServer(t, 'modern'), await startIssuer(t)];
  const { origin } = await startGateway(t, { upstream: { url: server.url }, jwt: issuer.options });
  const metadata = await (await fetch(`${origin}/.well-known/oauth-protected-resource/mcp`)).json();
  assert.ok(!('scopes_supported' in metadata));
});

for (const era of ERAS) {
  test(`a subscription to a ${era} server ends when its caller's token does`, async (t) => {
    const [server, issuer] = [await startServer(t, era), await startIssuer(t)];
    const { url } = await startGateway(t, { upstream: { url: server.url }, jwt: issuer.options });
    const token = await issuer.sign({ exp: Math.floor(Date.now() / 1000) + 3 });
    const listen = request('subscriptions/listen', { notifications: { toolsListChanged: true } });
    const response = await postModern(url, listen, bearer(token), { signal: AbortSignal.timeout(30_000) });
    assert.match((await answerOf(response)).error.message, /token has expired/);
  });
}

test('the command signs in at oidc-provider by itself, and works through the gateway', async (t) => {
  const [server, oidc, chromium] = [await startServer(t, 'modern'), await startOidc(t), await launchChromium(t)];
  const gateway = await startGateway(t, (audience) => ({
    upstream: { url: server.url },
    jwt: { issuer: oidc.issuer, audience, scopes: ['notes:read'] },
  }));
  const user = new User();
  t.after(() => user.destroy());
  const client = connect(
    t,
    'handshake',
    new StdioClientTransport({
      command: process.execPath,
      args: [CLI, gateway.url],
      env: user.sandbox.env,
      stderr: 'ignore',
    }),
  );
  await signInAt(chromium, await until(() => user.browser.tabs[0], 'a tab'));
  await exercise(t, await client, server, ['tools', 'elicitation']);
  await until(() => gateway.logs().some(({ name, sub }) => name === 'elicit' && sub === 'tester'), 'the log line');
});
