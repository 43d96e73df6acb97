// Nothing that the bridge adds on its own may be what makes a sign-in or a refresh fail.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { memoryStore } from '../../pkg/node.js';
import { GOOD, ISSUER, jwt, meetRemote, SERVER, signsIn, staleStore, status, TOKEN } from './remote.mjs';

const REGISTER = `${ISSUER}/register`;
const OPENID = { resource: { scopes_supported: ['openid', 'a'] }, metadata: { scopes_supported: ['offline_access'] } };
const paired = { client: { client_id: 'mine' } };
const refusing = (error, isRefused) => (asked) => isRefused(asked) && { error };
const extrasOf = ({ searchParams }) =>
  [searchParams.get('scope'), ...['prompt', 'nonce', 'resource'].filter((name) => searchParams.has(name))]
    .join(' ')
    .trim();

/** A store that keeps the notes beside a sign-in, and so leads to a new one each time. */
function forgetfulStore() {
  const store = memoryStore();
  return { ...store, get: (key) => (key.includes('.') ? store.get(key) : undefined) };
}

const isOffline = ({ scope }) => scope?.includes('offline_access');
const REFUSED = {
  'the prompt': [refusing('invalid_request', (it) => it.prompt), 2, 'openid a offline_access nonce resource'],
  'the prompt, under an odd code': [
    refusing('consent_required', (it) => it.prompt),
    2,
    'openid a offline_access nonce resource',
  ],
  offline_access: [refusing('invalid_scope', isOffline), 2, 'openid a nonce resource'],
  'offline_access, without saying so': [refusing('invalid_request', isOffline), 3, 'openid a resource'],
  'the nonce': [refusing('invalid_request', (it) => it.nonce), 3, 'openid a resource'],
  "the scopes of the server's metadata": [refusing('invalid_scope', (it) => it.scope), 3, 'resource'],
  'the resource, for a client that the user chose': [
    refusing('invalid_target', (it) => it.resource),
    2,
    'openid a offline_access prompt nonce',
    paired,
  ],
};
for (const [name, [returned, tabs, remaining, oauth]] of Object.entries(REFUSED)) {
  test(`a provider that refuses ${name} is asked without, now and next time`, async () => {
    const script = { ...OPENID, returned, oauth, store: forgetfulStore() };
    const { opened } = await signsIn(script);
    assert.deepEqual([opened.length, extrasOf(opened.at(-1))], [tabs, remaining]);
    assert.deepEqual((await signsIn(script)).opened.map(extrasOf), [remaining]);
  });
}

test('what the user or the challenge asked for is never left out, and a denial is final', async () => {
  for (const [error, script] of [
    ['invalid_scope', { oauth: { scope: 'a offline_access' } }],
    ['invalid_scope', { challenge: 'Bearer scope="a"' }],
    ['invalid_target', { oauth: { ...paired, resource: SERVER } }],
    ['invalid_request', { oauth: { authorizeParams: { prompt: 'consent' } } }],
    ['access_denied', OPENID],
  ]) {
    const { failure, opened } = await meetRemote({ ...script, returned: { error } });
    assert.deepEqual([failure.includes(error), opened.length], [true, 1], error);
  }
});

test("a provider that refuses a stranger's resource is not asked for a token without one", async () => {
  const refusedAtOnce = { returned: { error: 'invalid_target' } };
  const refusedLater = { routes: { [TOKEN]: () => status(400, { error: 'invalid_target' }) } };
  for (const script of [refusedAtOnce, refusedLater]) {
    const { failure, opened, to } = await meetRemote(script);
    assert.match(failure, /invalid_target.*If you trust the server/);
    assert.equal(opened.length, 1);
    assert.ok(to(TOKEN).every(({ form }) => form.resource === SERVER));
  }
});

test('a failure that leaving things out does not cure leaves nothing out next time', async () => {
  const store = forgetfulStore();
  const { opened } = await meetRemote({ ...OPENID, store, returned: { error: 'invalid_request' } });
  assert.equal(opened.length, 3);
  assert.deepEqual((await signsIn({ ...OPENID, store })).opened.map(extrasOf), [extrasOf(opened[0])]);
});

test('a sign-in by redirect goes on without the prompt on the page that follows', async () => {
  const [store, opened, redirectUri] = [memoryStore(), [], 'https://app.example/'];
  let returned;
  const open = (url) => {
    const { prompt, state } = Object.fromEntries(opened[opened.push(new URL(url)) - 1].searchParams);
    returned = `${redirectUri}?state=${state}&${prompt ? 'error=invalid_request' : 'code=the-code'}`;
    throw new Error('the page is gone');
  };
  const userAgent = { prepare: () => ({ redirectUri, leavesPage: true, open }), returned: () => returned };
  const script = { ...OPENID, store, oauth: { userAgent } };
  await meetRemote(script);
  await meetRemote(script);
  await signsIn(script);
  assert.deepEqual(
    opened.map(({ searchParams }) => searchParams.get('prompt')),
    ['consent', null],
  );
});

test('openid goes with a nonce, and an ID token may lack it but not hold another', async () => {
  const attempt = (claimsFor) => {
    let sent;
    const routes = { [TOKEN]: () => ({ ...GOOD, id_token: jwt(claimsFor(sent)) }) };
    return meetRemote({ ...OPENID, routes, returned: ({ nonce }) => !(sent = nonce) && { error: 'access_denied' } });
  };
  assert.equal((await attempt((nonce) => ({ nonce }))).failure, undefined);
  assert.equal((await attempt(() => ({}))).failure, undefined);
  assert.match((await attempt(() => ({ nonce: 'another' }))).failure, /nonce of another sign-in/);
  assert.equal(extrasOf((await signsIn()).opened[0]), 'resource');
});

test('a resource that only the token endpoint refuses costs no second tab', async () => {
  const routes = { [TOKEN]: ({ form }) => (form.resource ? status(400, { error: 'invalid_target' }) : GOOD) };
  assert.equal((await signsIn({ oauth: paired, routes })).opened.length, 1);
});

test('a code goes with the scope where the token endpoint insists', async () => {
  const routes = { [TOKEN]: ({ form }) => (form.scope ? GOOD : status(400, { error: 'invalid_request' })) };
  assert.equal((await signsIn({ ...OPENID, routes })).opened.length, 1);
});

test("a provider that insists on a scope gets openid, or all that it lists if it is the server's own", async () => {
  const scopes_supported = ['openid', 'admin'];
  const own = { authorization_endpoint: 'https://mcp.example/authorize', token_endpoint: 'https://mcp.example/token' };
  for (const [endpoints, scope] of [
    [{}, 'openid'],
    [own, 'openid admin'],
  ]) {
    const { opened } = await signsIn({
      metadata: { scopes_supported, ...endpoints },
      routes: { [own.token_endpoint]: () => GOOD },
      returned: refusing('invalid_scope', (it) => !it.scope),
    });
    assert.deepEqual(
      opened.map(({ searchParams }) => searchParams.get('scope')),
      [null, scope],
    );
  }
});

test("a machine goes on without the metadata's scopes and the resource", async () => {
  const answer = ({ form: { scope, resource } }) =>
    scope || resource ? status(400, { error: scope ? 'invalid_scope' : 'invalid_target' }) : GOOD;
  await signsIn({ ...OPENID, oauth: { ...paired, grant: 'client-credentials' }, routes: { [TOKEN]: answer } });
});

test('a refresh is worded as the provider wants it, and from then on at the first try', async () => {
  for (const [error, isRefused] of [
    ['invalid_target', (form) => form.resource],
    ['invalid_request', (form) => form.resource],
    ['invalid_request', (form) => !form.scope],
    ['invalid_request', (form) => form.resource || !form.scope],
  ]) {
    const store = await staleStore(undefined, OPENID);
    const routes = { [TOKEN]: ({ form }) => (isRefused(form) ? status(400, { error }) : { ...GOOD, expires_in: 1 }) };
    assert.deepEqual((await signsIn({ store, routes })).opened, []);
    const aged = { ...store, get: (name) => store.get(name)?.replace(/"expires_ms":\d+/, '"expires_ms":1') };
    assert.equal((await signsIn({ store: aged, routes })).to(TOKEN).length, 1);
  }
});

test('a registration goes on without whatever part of it is refused', async () => {
  for (const [isRefused, scope] of [
    [isOffline, 'openid a'],
    [(request) => request.software_version, undefined],
    [(request) => request.application_type, undefined],
    [(request) => request.grant_types.includes('refresh_token'), undefined],
  ]) {
    const register = ({ body }) => (isRefused(JSON.parse(body)) ? status(400) : { client_id: 'modest' });
    const metadata = { ...OPENID.metadata, grant_types_supported: ['authorization_code', 'refresh_token'] };
    const { to } = await signsIn({ ...OPENID, metadata, routes: { [REGISTER]: register } });
    assert.equal(JSON.parse(to(REGISTER).at(-1).body).scope, scope);
  }
});

test('offline_access is not asked for once the registration has withheld it', async () => {
  const routes = { [REGISTER]: () => ({ client_id: 'trimmed', scope: 'openid a' }) };
  assert.deepEqual((await signsIn({ ...OPENID, routes })).opened.map(extrasOf), ['openid a nonce resource']);
});
