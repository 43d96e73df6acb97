// What is asked of a provider, and the ways in which real ones bend the standards.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { memoryStore } from '../../pkg/node.js';
import { ISSUER, ISSUER_METADATA, meetRemote, providerMetadata, RESOURCE_METADATA, SERVER } from './remote.mjs';

const TOKEN = `${ISSUER}/token`;
const GOOD = { access_token: 'good-access-token' };
const status = (code, body, headers) => new Response(body && JSON.stringify(body), { status: code, headers });
const inTurn =
  (...answers) =>
  () =>
    answers.shift();
const jwt = (claims) =>
  [{ alg: 'RS256' }, claims, {}].map((it) => Buffer.from(JSON.stringify(it)).toString('base64url')).join('.');

async function signsIn(script) {
  const outcome = await meetRemote(script);
  assert.equal(outcome.failure, undefined);
  return outcome;
}

const offline = { scopes_supported: ['offline_access'] };
const listed = { resource: { scopes_supported: ['a', 'b'] } };
const challenge = `Bearer resource_metadata="${RESOURCE_METADATA}", scope="c"`;
const entra = { ...offline, authorization_endpoint: 'https://login.microsoftonline.com/tenant/authorize' };
const SCOPES = [
  ["the user's first", { ...listed, challenge, oauth: { scope: 'u v' } }, 'u v'],
  ["then the challenge's", { ...listed, challenge }, 'c'],
  ["then the resource's", listed, 'a b'],
  ['else none, not even offline_access', { metadata: offline }, null],
  [
    'offline_access where it is listed, with consent',
    { ...listed, metadata: offline },
    'a b offline_access',
    'consent',
  ],
  ['without the prompt at Entra', { ...listed, metadata: entra }, 'a b offline_access'],
  [
    'openid for an ID token',
    { oauth: { useIdToken: true }, tokens: { access_token: 'x', id_token: GOOD.access_token } },
    'openid',
  ],
];
for (const [name, script, scope, prompt = null] of SCOPES) {
  test(`scopes: ${name}`, async () => {
    const [{ searchParams }] = (await signsIn(script)).opened;
    assert.deepEqual([searchParams.get('scope'), searchParams.get('prompt')], [scope, prompt]);
  });
}

const HIDDEN = 'https://mcp.example/about';
const TENANT = `${ISSUER}/tenant`;
const ODDITIES = {
  'a challenge header that a gateway has renamed': {
    routes: {
      [SERVER]: ({ headers, body }) =>
        headers.has('authorization')
          ? { jsonrpc: '2.0', id: JSON.parse(body).id, result: { protocolVersion: '2025-11-25', capabilities: {} } }
          : status(401, null, { 'x-amzn-remapped-www-authenticate': `Bearer resource_metadata="${HIDDEN}"` }),
      [RESOURCE_METADATA]: undefined,
      [HIDDEN]: () => ({ resource: SERVER, authorization_servers: [ISSUER] }),
    },
  },
  'a challenge that cannot be parsed': { challenge: 'Negotiate a/b==, Bearer "' },
  "a challenge that names a proxy's inner address": { challenge: 'Bearer resource_metadata="http://inner:8080/x"' },
  'nulls in metadata': { metadata: { scopes_supported: null, revocation_endpoint: null, grant_types_supported: null } },
  'a numeric client id and token lifetime as text': {
    routes: { [`${ISSUER}/register`]: () => ({ client_id: 42, client_secret: null }) },
    tokens: { expires_in: '3599.5', token_type: 'bearer', scope: ['a'] },
  },
  'a lifetime of zero': { tokens: { expires_in: 0 } },
  'JSON with a BOM, sent as text': { routes: { [TOKEN]: () => new Response(`\uFEFF${JSON.stringify(GOOD)}\n`) } },
  'OpenID metadata after the path, behind a web page and a 500': {
    resource: { authorization_servers: [TENANT] },
    routes: {
      [`${ISSUER_METADATA}/tenant`]: () => new Response('<!doctype html>'),
      [`${ISSUER}/.well-known/openid-configuration/tenant`]: () => status(500),
      [`${TENANT}/.well-known/openid-configuration`]: () => providerMetadata(TENANT),
    },
  },
  'a well-known path that never answers': {
    routes: {
      [ISSUER_METADATA]: () => new Promise(() => {}),
      [`${ISSUER}/.well-known/openid-configuration`]: () => providerMetadata(ISSUER),
    },
  },
  'a first issuer that registers no clients': {
    resource: { authorization_servers: [TENANT, ISSUER] },
    routes: { [`${ISSUER_METADATA}/tenant`]: () => providerMetadata(TENANT, { registration_endpoint: undefined }) },
  },
  'no metadata at all, as under 2025-03-26': {
    challenge: 'Bearer',
    routes: {
      [RESOURCE_METADATA]: () => status(500),
      'https://mcp.example/register': () => ({ client_id: 'old' }),
      'https://mcp.example/token': () => GOOD,
    },
  },
  'a registration that refuses scopes': {
    ...listed,
    routes: { [`${ISSUER}/register`]: ({ body }) => (JSON.parse(body).scope ? status(400) : { client_id: 'modest' }) },
  },
  'a connection that breaks under the first request for metadata': {
    routes: {
      [ISSUER_METADATA]: inTurn(
        new Response(new ReadableStream({ pull: (body) => body.error(new TypeError('terminated')) })),
        providerMetadata(ISSUER),
      ),
    },
  },
  "a moment's overload at the code exchange": { routes: { [TOKEN]: inTurn(status(503), GOOD) } },
};
for (const [name, script] of Object.entries(ODDITIES)) test(`it signs in despite ${name}`, () => signsIn(script));

test('a secret is tried the other way after a refusal: in the form, or without escapes', async () => {
  const oauth = { client: { client_id: 'mine', client_secret: 'a+b/c=secret' } };
  for (const [methods, accepts] of [
    [undefined, ({ form }) => form.client_secret === 'a+b/c=secret'],
    [['client_secret_basic'], ({ headers }) => headers.get('authorization') === `Basic ${btoa('mine:a+b/c=secret')}`],
  ]) {
    const routes = { [TOKEN]: (request) => (accepts(request) ? GOOD : status(401, { error: 'invalid_client' })) };
    const { to } = await signsIn({ oauth, routes, metadata: { token_endpoint_auth_methods_supported: methods } });
    assert.equal(to(TOKEN)[0].headers.get('authorization'), `Basic ${btoa('mine:a%2Bb%2Fc%3Dsecret')}`);
  }
});

test('an error sent with status 200 is reported as that error', async () => {
  const routes = { [TOKEN]: () => new Response('error=bad_verification_code&error_description=Too+late') };
  assert.match((await meetRemote({ routes })).failure, /bad_verification_code: Too late/);
});

test('a server without OAuth that wants a key is told apart from a failed registration', async () => {
  const { failure } = await meetRemote({ challenge: 'ApiKey', routes: { [RESOURCE_METADATA]: undefined } });
  assert.match(failure, /has no OAuth metadata.*`headers` or `token`/);
});

test('a fresh token that is refused shows its aud and iss', async () => {
  const { failure, opened } = await meetRemote({ tokens: { access_token: jwt({ aud: 'api://other', iss: ISSUER }) } });
  assert.match(failure, /aud is "api:\/\/other" and its iss is "https:\/\/login\.example"/);
  assert.equal(opened.length, 1);
});

/** A store whose token the server no longer takes. */
async function staleStore(oauth) {
  const store = memoryStore();
  await meetRemote({ store, oauth, tokens: { access_token: 'stale-access-token' } });
  return store;
}

test('a passing failure of a refresh keeps the grant', async () => {
  for (const answer of [
    () => status(502),
    () => status(429, null, { 'retry-after': '60' }),
    () => status(400, { error: 'temporarily_unavailable' }),
    () => status(403, { error: 'Blocked by the firewall' }),
    () => new Response('<p>Log in to this Wi-Fi</p>'),
    () => Promise.reject(new TypeError('fetch failed')),
  ]) {
    const store = await staleStore();
    const { failure, opened } = await meetRemote({ store, routes: { [TOKEN]: answer } });
    assert.match(failure, /The sign-in is kept/);
    const later = await signsIn({ store });
    assert.deepEqual([opened, later.opened], [[], []]);
    assert.equal(later.to(TOKEN)[0].form.refresh_token, 'next-refresh-token');
  }
});

test('a dead grant leads to one new sign-in, however it is reported', async () => {
  for (const [code, error] of [[200, 'bad_refresh_token'], [500, 'invalid_grant'], [403, 'invalid_grant'], [401]]) {
    const routes = { [TOKEN]: inTurn(status(code, error && { error }), GOOD) };
    assert.equal((await signsIn({ store: await staleStore(), routes })).opened.length, 1);
  }
});

const MOVED = 'https://moved.example';
const moved = {
  resource: { authorization_servers: [MOVED] },
  routes: {
    [TOKEN]: undefined,
    [`${MOVED}/.well-known/oauth-authorization-server`]: () =>
      providerMetadata(MOVED, { registration_endpoint: `${MOVED}/register`, token_endpoint: `${MOVED}/token` }),
    [`${MOVED}/register`]: () => ({ client_id: 'moved-client' }),
    [`${MOVED}/token`]: () => GOOD,
  },
};

test('a new issuer sees neither the old client nor the old grant', async () => {
  const { to } = await signsIn({ ...moved, store: await staleStore() });
  const seen = to(`${MOVED}/token`).map(({ form }) => [form.client_id, form.grant_type]);
  assert.deepEqual(seen, [['moved-client', 'authorization_code']]);
});

for (const grant of ['browser', 'client-credentials']) {
  test(`a configured client is not shown to a new issuer (${grant})`, async () => {
    const oauth = { grant, client: { client_id: 'mine', client_secret: 'a-client-secret' } };
    const { failure, to, opened } = await meetRemote({ ...moved, oauth, store: await staleStore(oauth) });
    assert.match(failure, /belongs to https:\/\/login\.example, but the server now names https:\/\/moved\.example/);
    assert.deepEqual([to(`${MOVED}/token`), opened], [[], []]);
  });
}
