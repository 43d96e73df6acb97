// What is asked of a provider, and the ways in which real ones bend the standards.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  GOOD,
  ISSUER,
  ISSUER_METADATA,
  jwt,
  meetRemote,
  providerMetadata,
  RESOURCE_METADATA,
  SERVER,
  signsIn,
  staleStore,
  status,
  TOKEN,
} from './remote.mjs';

const inTurn =
  (...answers) =>
  () =>
    answers.shift();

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
  'a challenge of an access proxy with its own scheme': {
    challenge: `Gate-Access resource_metadata="${HIDDEN}"`,
    routes: { [RESOURCE_METADATA]: undefined, [HIDDEN]: () => ({ resource: SERVER, authorization_servers: [ISSUER] }) },
  },
  'a 403 for a request without a token, whose challenge names metadata': {
    routes: {
      [SERVER]: ({ headers, body }) =>
        headers.has('authorization')
          ? { jsonrpc: '2.0', id: JSON.parse(body).id, result: { protocolVersion: '2025-11-25', capabilities: {} } }
          : status(403, null, { 'www-authenticate': `Bearer resource_metadata="${RESOURCE_METADATA}"` }),
    },
  },
  'relative endpoints and no issuer': {
    metadata: {
      issuer: undefined,
      authorization_endpoint: '/authorize',
      registration_endpoint: '../register',
      token_endpoint: '/token',
    },
  },
  "another issuer's metadata at the first place, and the right one at a later": {
    resource: { authorization_servers: [TENANT] },
    routes: {
      [`${ISSUER_METADATA}/tenant`]: () => providerMetadata(ISSUER, { token_endpoint: `${ISSUER}/other` }),
      [`${TENANT}/.well-known/openid-configuration`]: () => providerMetadata(TENANT),
    },
  },
  'metadata only at the root of a server that names none': {
    challenge: 'Bearer',
    routes: {
      [RESOURCE_METADATA]: undefined,
      'https://mcp.example/.well-known/oauth-authorization-server': () => providerMetadata('https://mcp.example'),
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

test('of two places that serve, the preferred one counts although it is slower', async () => {
  const routes = {
    [ISSUER_METADATA]: () => new Promise((resolve) => setTimeout(resolve, 50, providerMetadata(ISSUER))),
    [`${ISSUER}/.well-known/openid-configuration`]: () =>
      providerMetadata(ISSUER, { token_endpoint: `${ISSUER}/other` }),
  };
  await signsIn({ routes });
});

test('a parameter that is part of the authorization endpoint stays, unless we send it too', async () => {
  const metadata = { authorization_endpoint: `${ISSUER}/authorize?p=policy&resource=${ISSUER}` };
  const [{ searchParams }] = (await signsIn({ metadata })).opened;
  assert.deepEqual([searchParams.getAll('p'), searchParams.getAll('resource')], [['policy'], [SERVER]]);
});

test("a {tenantid} issuer answers as any one tenant of its own, and as nobody else's", async () => {
  const script = (iss) => ({
    resource: { authorization_servers: [`${ISSUER}/common/v2.0`] },
    routes: { [`${ISSUER_METADATA}/common/v2.0`]: () => providerMetadata(`${ISSUER}/{tenantid}/v2.0`) },
    returned: { iss },
  });
  await signsIn(script(`${ISSUER}/72f988bf-86f1/v2.0`));
  for (const iss of ['https://other.example/common/v2.0', `${ISSUER}/a/b/v2.0`])
    assert.match((await meetRemote(script(iss))).failure, /but answered by/);
});

test("metadata without an issuer is refused if it leads elsewhere, or may be another tenant's", async () => {
  for (const script of [
    { metadata: { issuer: undefined, token_endpoint: 'https://other.example/token' } },
    { metadata: { issuer: undefined }, resource: { authorization_servers: [TENANT] } },
  ]) {
    const { failure, opened } = await meetRemote(script);
    assert.match(failure, /names no issuer/);
    assert.deepEqual(opened, []);
  }
});

test('a device endpoint that the metadata leaves out can be named', async () => {
  const oauth = { grant: 'device-code' };
  assert.match((await meetRemote({ oauth })).failure, /give it with `oauth\.deviceEndpoint`/);
  const code = { device_code: 'device-code', user_code: 'AB', verification_uri: '/activate', interval: 1 };
  await signsIn({
    oauth: { ...oauth, deviceEndpoint: `${ISSUER}/device` },
    routes: { [`${ISSUER}/device`]: () => code },
  });
});

test('a token of the wrong scheme is blamed on the scheme, and not on its claims', async () => {
  for (const [scheme, dpop, token_type, advice] of [
    ['Bearer', true, 'DPoP', /does not offer DPoP\. Leave out `oauth\.dpop`\.$/],
    ['DPoP', false, 'Bearer', /takes only DPoP\. Use `oauth\.dpop`\.$/],
    ['DPoP', true, 'Bearer', /operator of the authorization server/],
    ['DPoP', true, 'DPoP', /for aud/],
  ]) {
    const tokens = { access_token: 'another-token', token_type };
    assert.match((await meetRemote({ challenge: `${scheme} realm="x"`, oauth: { dpop }, tokens })).failure, advice);
  }
});
