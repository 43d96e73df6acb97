// The command against oidc-provider, whose pages a person passes in Chromium.
import assert from 'node:assert/strict';
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { calculateJwkThumbprint, decodeJwt, EmbeddedJWK, jwtVerify } from 'jose';
import { scratch } from '../support/basics.mjs';
import { launchChromium } from '../support/chromium.mjs';
import { signInAt, startOidc } from '../support/oidc.mjs';
import { Machine, promptOf, startServer } from './scene.mjs';

const chromium = await launchChromium({ after });
const METADATA = '/.well-known/oauth-protected-resource/mcp';

/** A server that takes the provider's tokens, until `expire` ends those that it has seen. */
async function scene(t, { args, env, ...options } = {}) {
  const oidc = await startOidc(t, options);
  const server = await startServer(t);
  const [seen, expired] = [new Set(), new Set()];
  const admit = async (x) => {
    const [scheme, token] = x.headers.authorization.split(' ');
    x.claims = await oidc.verify(token, server.url);
    assert.ok(!expired.has(token));
    seen.add(token);
    assert.equal(scheme, x.claims.cnf ? 'DPoP' : 'Bearer');
    if (!x.claims.cnf) return;
    const { payload, protectedHeader } = await jwtVerify(x.headers.dpop, EmbeddedJWK, { typ: 'dpop+jwt' });
    assert.equal(await calculateJwkThumbprint(protectedHeader.jwk), x.claims.cnf.jkt);
    assert.deepEqual([payload.htm, payload.htu], [x.verb, server.url]);
  };
  server.intercept = async (x) => {
    const metadata = { resource: server.url, authorization_servers: [oidc.issuer], scopes_supported: ['notes:read'] };
    const challenge = { 'www-authenticate': `Bearer resource_metadata="${server.origin}${METADATA}"` };
    if (x.url.pathname === METADATA) x.json(JSON.stringify(metadata));
    else await admit(x).catch(() => x.send(401, '', challenge));
    return x.res.headersSent;
  };
  const grants = (type) => oidc.requests.filter(({ params, status }) => params.grant_type === type && status === 200);
  const expire = () => seen.forEach((token) => expired.add(token));
  return { oidc, server, grants, expire, user: new Machine(t, server, { args, env }) };
}

async function joinThroughPages(user) {
  const [client, page] = await Promise.all([user.join(), user.tab().then((url) => signInAt(chromium, url))]);
  assert.match(page.text, /You are signed in/);
  return client;
}

test('a person signs in, restarts, refreshes twice and logs out, which ends the grant', async (t) => {
  const { oidc, server, grants, expire, user } = await scene(t);
  await (await joinThroughPages(user)).quit();
  assert.equal(server.runs[0].claims.sub, 'tester');

  const before = oidc.requests.length;
  const client = await user.join();
  assert.equal(oidc.requests.length, before, 'a restart asks the provider nothing');
  for (const count of [1, 2]) {
    expire();
    await client.result(client.call());
    assert.equal(grants('refresh_token').length, count);
  }
  const [first, second] = grants('refresh_token');
  assert.notEqual(first.params.refresh_token, second.params.refresh_token);
  user.expectTabs(1, 'after the refreshes');

  assert.ok(await oidc.provider.RefreshToken.find(second.body.refresh_token));
  assert.match((await user.run('logout')).stdout, /the grant is revoked/);
  assert.equal(await oidc.provider.RefreshToken.find(second.body.refresh_token), undefined);
  assert.equal((await user.status()).signedIn, false);
});

test('the nonce that goes with openid comes back in the ID token', async (t) => {
  const { oidc, grants, user } = await scene(t, { args: ['--scope', 'openid notes:read'] });
  await joinThroughPages(user);
  const { nonce } = oidc.requests.find(({ route }) => route === 'authorization').params;
  assert.match(nonce, /^[\w-]{43}$/);
  assert.equal(decodeJwt(grants('authorization_code')[0].body.id_token).nonce, nonce);
});

test('a person who cancels is told so in the browser and in the client', async (t) => {
  const { user } = await scene(t);
  const cancel = user.tab().then((url) => signInAt(chromium, url, { consents: false }));
  const [message, page] = await Promise.all([user.refusal(), cancel]);
  assert.match(message, /access_denied/);
  assert.match(page.text, /Sign-in did not work/);
});

test('the device flow signs in, and its grant is refreshed', async (t) => {
  const { grants, expire, user } = await scene(t, { args: ['--device-code'] });
  const login = user.start('login');
  assert.match((await signInAt(chromium, await promptOf(login))).text, /Sign-in Success/);
  assert.equal(await login.ended, 0, login.stderr);
  const client = await user.join();
  expire();
  await client.result(client.call());
  assert.equal(grants('refresh_token').length, 1);
});

test('DPoP tokens stay bound to one key across nonces, a restart and a refresh', async (t) => {
  const dPoP = { enabled: true, nonceSecret: randomBytes(32), requireNonce: () => true };
  const { server, grants, expire, user } = await scene(t, { args: ['--dpop'], features: { dPoP } });
  await (await joinThroughPages(user)).quit();
  expire();
  await user.join();
  const [first, second] = server.runs.map(({ claims }) => claims);
  assert.notEqual(first.jti, second.jti);
  assert.equal(first.cnf.jkt, second.cnf.jkt);
  assert.equal(grants('refresh_token').length, 1);
});

const machine = { client_id: 'robot', grant_types: ['client_credentials'], response_types: [], redirect_uris: [] };
const AS_MACHINE = ['--client-credentials', '--client-id', 'robot'];

test('a client secret full of punctuation is accepted, and its token is replaced', async (t) => {
  const SECRET = 'a+b/c=d:e%41 f&g~h';
  const { grants, expire, user } = await scene(t, {
    clients: [{ ...machine, client_secret: SECRET }],
    args: [...AS_MACHINE, '--client-secret-env', 'SECRET'],
    env: { SECRET },
  });
  const client = await user.join();
  expire();
  await client.result(client.call());
  assert.equal(grants('client_credentials').length, 2);
});

const KEYS = [
  ['RS256', 'pkcs1', 'rsa', { modulusLength: 2048 }],
  ['PS256', 'pkcs8', 'rsa', { modulusLength: 2048 }, ['--signing-algorithm', 'PS256']],
  ['ES256', 'sec1', 'ec', { namedCurve: 'P-256' }],
  ['EdDSA', 'pkcs8', 'ed25519'],
];
for (const [algorithm, type, kind, shape, flags = []] of KEYS) {
  test(`private_key_jwt signs with ${algorithm} from a ${type} file`, async (t) => {
    const { privateKey, publicKey } = generateKeyPairSync(kind, shape);
    const file = join(scratch(t), 'key.pem');
    writeFileSync(file, privateKey.export({ type, format: 'pem' }));
    const registered = {
      token_endpoint_auth_method: 'private_key_jwt',
      token_endpoint_auth_signing_alg: algorithm,
      jwks: { keys: [publicKey.export({ format: 'jwk' })] },
    };
    const args = [...AS_MACHINE, '--private-key-file', file, ...flags];
    const { server, user } = await scene(t, { clients: [{ ...machine, ...registered }], args });
    await user.join();
    assert.equal(server.runs[0].claims.client_id, 'robot');
  });
}
