// Callers' tokens as real issuers write them, and asking a caller for more.
import assert from 'node:assert/strict';
import { generateKeyPairSync } from 'node:crypto';
import { test } from 'node:test';
import { decodeProtectedHeader } from 'jose';
import { until } from '../support/basics.mjs';
import { startIssuer } from './issuer.mjs';
import { startPlainServer } from './plain-server.mjs';
import { answerOf, bearer, fronting, openSession, openSocket, postModern, toolCall } from './scene.mjs';

const keys = [generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'pem', type: 'pkcs8' })];
const wantsWrite = ({ refuse }) =>
  refuse(
    403,
    { code: -32000, message: 'No' },
    { 'www-authenticate': 'Bearer error="insufficient_scope", scope="write"' },
  );

async function start(t, { jwt, ...options } = {}, entry) {
  const tools = {
    write: wantsWrite,
    bare: ({ response }) =>
      response.writeHead(403, { 'www-authenticate': 'Bearer error=insufficient_scope, scope=write' }).end(),
    forbidden: ({ response }) => response.writeHead(403).end(),
  };
  const [issuer, server] = [await startIssuer(t), await startPlainServer(t, 'modern', { tools })];
  const gateway = await fronting(t, server, { jwt: { ...issuer.options, ...jwt }, ...options }, entry);
  const call = (token, name = 'echo') => postModern(gateway.url, toolCall(name), bearer(token));
  return { issuer, server, gateway, call };
}

test("a scope that is asked for by its application's URI is found by its name, as Entra writes it", async (t) => {
  const { issuer, call } = await start(t, { jwt: { scopes: ['api://app/mcp.read'] }, mint: { keys } });
  const entra = (scp) => issuer.sign({ scope: undefined, scp });
  assert.equal((await call(await entra('mcp.read other'))).status, 200);
  assert.equal((await call(await issuer.sign({ scope: 'api://app/mcp.read' }))).status, 200);
  for (const scp of ['read', 'app/mcp.read', 'api://another/mcp.read']) {
    const refusal = await call(await entra(scp));
    assert.equal(refusal.status, 403);
    assert.match(refusal.headers.get('www-authenticate'), /scope="api:\/\/app\/mcp.read"/);
  }
  const stepUp = await call(await entra('mcp.read'), 'write');
  assert.match(stepUp.headers.get('www-authenticate'), /scope="api:\/\/app\/mcp.read api:\/\/app\/write"/);
});

test('a token that says it is something else does not get in', async (t) => {
  const { issuer, call } = await start(t);
  const statusWith = async (typ, claims) => (await call(await issuer.sign(claims, 'RS256', { typ }))).status;
  for (const typ of [undefined, 'JWT', 'at+jwt', 'application/at+JWT']) assert.equal(await statusWith(typ), 200, typ);
  for (const typ of ['logout+jwt', 'secevent+jwt', 'dpop+jwt', 'id_token+jwt'])
    assert.equal(await statusWith(typ), 401, typ);
  assert.equal(await statusWith('JWT', { events: { 'http://schemas.openid.net/event/backchannel-logout': {} } }), 401);
});

test('a minted token says at+jwt if it is asked to', async (t) => {
  for (const typ of [undefined, 'at+jwt']) {
    const { issuer, server, call } = await start(t, { mint: { keys, typ } });
    await call(await issuer.sign());
    assert.equal(decodeProtectedHeader(server.seen[0].headers.authorization.split(' ')[1]).typ, typ ?? 'JWT');
  }
});

test("the server's insufficient_scope reaches a caller who can step up, as the gateway's own challenge", async (t) => {
  const { issuer, gateway, call } = await start(t, { mint: { keys } });
  const token = await issuer.sign();
  const session = await openSession(gateway.url, bearer(token));
  for (const response of [
    await call(token, 'write'),
    await call(token, 'bare'),
    await session.send(toolCall('write')),
  ]) {
    assert.equal(response.status, 403);
    const challenge = response.headers.get('www-authenticate');
    assert.match(challenge, /error="insufficient_scope".* scope="read write"/);
    assert.ok(challenge.includes(`resource_metadata="${gateway.origin}/`));
  }
  assert.equal((await session.send(toolCall('forbidden'))).status, 200);
  const socket = await openSocket(t, gateway.url, bearer(token));
  assert.match((await socket.ask(toolCall('write'))).error.message, /wants a scope/);
});

test('a caller is not sent to sign in for a scope that would never reach the server', async (t) => {
  for (const mint of [undefined, { keys, scopes: ['read'] }]) {
    const { issuer, call } = await start(t, { mint });
    const response = await call(await issuer.sign(), 'bare');
    assert.deepEqual([response.status, response.headers.get('www-authenticate')], [200, null]);
    assert.match((await answerOf(response)).error.message, /refused the gateway's own credential/);
  }
});

test('a caller whose key is cached does not wait for a slow issuer, whose answer still counts', async (t) => {
  const { issuer, gateway, call } = await start(t, {}, 'clock-entry.mjs');
  const sign = (sub) => issuer.sign({ sub, exp: Math.floor(Date.now() / 1000) + 3600 });
  const [first, second] = [await sign('first'), await sign('second')];
  assert.equal((await call(first)).status, 200);

  const { promise, resolve } = Promise.withResolvers();
  issuer.gate = promise;
  issuer.rotate();
  await fetch(`${gateway.origin}/later`);
  assert.equal((await call(second)).status, 200);
  resolve();
  await until(async () => (await call(second)).status === 401, 'the withdrawn key to stop working');
  assert.doesNotMatch(gateway.output(), /could not be fetched/);
});

test('readOnly lists the tools once for each of 200 callers', async (t) => {
  const { issuer, server, call } = await start(t, { upstream: { readOnly: true } });
  const tokens = await Promise.all(Array.from({ length: 200 }, (_, index) => issuer.sign({ sub: `${index}` })));
  for (const _ of [1, 2]) await Promise.all(tokens.map(async (token) => answerOf(await call(token))));
  assert.equal(server.runs.length, 400);
  assert.equal(server.seen.filter(({ method }) => method === 'tools/list').length, 200);
});
