// A refresh that fails in words that are not OAuth's: an outage keeps the grant, and anything else leads to a sign-in.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { GOOD, ISSUER, meetRemote, signsIn, staleStore, status, TOKEN } from './remote.mjs';

const STORED = 'next-refresh-token';
const ANSWERS = {
  '422 with a message': () => status(422, { message: 'No such client' }),
  '404 with an error': () => status(404, { error: 'Unknown application' }),
  '403 without a body': () => status(403),
  '500 as server_error': () => status(500, { error: 'server_error' }),
  '502 from a function that crashed': () => status(502),
  '200 with a page': () => new Response('<p>Who are you?</p>'),
};

/** A provider that works, but answers the refreshes that `isOdd` picks with `odd`. */
const provider = (isOdd, odd) => ({
  [`${ISSUER}/register`]: () => ({ client_id: 'new-client' }),
  [TOKEN]: ({ form }) => (form.code ? GOOD : isOdd(form) ? odd() : status(400, { error: 'invalid_grant' })),
});
const isOldClient = (form) => form.client_id !== 'new-client';

for (const [name, odd] of Object.entries(ANSWERS)) {
  test(`a forgotten client that gets ${name} leads to one new sign-in`, async () => {
    const { opened } = await signsIn({ store: await staleStore(), routes: provider(isOldClient, odd) });
    assert.deepEqual(
      opened.map(({ searchParams }) => searchParams.get('client_id')),
      ['new-client'],
    );
  });
}

test("a known client's token that gets a client error leads to a sign-in, and a server error does not at once", async () => {
  const attempt = async (code) => {
    const routes = provider(
      (form) => form.refresh_token === STORED,
      () => status(code),
    );
    return meetRemote({ store: await staleStore(), routes });
  };
  assert.equal((await attempt(404)).failure, undefined);
  assert.match((await attempt(500)).failure, /The sign-in is kept/);
});

test('a server error that only our token or client draws leads to a sign-in at the next start', async () => {
  for (const isOdd of [(form) => form.refresh_token === STORED, (form) => !form.client_id.includes('unregistered')]) {
    const script = { store: await staleStore(), routes: provider(isOdd, () => status(500)) };
    assert.deepEqual((await meetRemote(script)).opened, []);
    assert.equal((await signsIn(script)).opened.length, 1);
  }
});

test('an error that everyone gets is waited out over restarts, but not for ever', async (t) => {
  const script = {
    store: await staleStore(),
    routes: provider(
      () => true,
      () => status(500),
    ),
  };
  for (let start = 0; start < 3; start++) assert.match((await meetRemote(script)).failure, /The sign-in is kept/);
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() + 31 * 60_000 });
  assert.equal((await signsIn(script)).opened.length, 1);
});

test('a dead grant that is called an invalid request leads to a sign-in', async () => {
  const routes = provider(
    () => true,
    () => status(400, { error: 'invalid_request' }),
  );
  assert.equal((await signsIn({ store: await staleStore(), routes })).opened.length, 1);
});

test('an outage that ends while it is examined opens no tab', async () => {
  let asked = 0;
  const answer = ({ form }) =>
    ++asked <= 2 ? status(502) : form.refresh_token === STORED ? GOOD : status(400, { error: 'invalid_grant' });
  assert.deepEqual((await signsIn({ store: await staleStore(), routes: { [TOKEN]: answer } })).opened, []);
});

test('the old grant stays stored until the new sign-in has worked', async () => {
  const store = await staleStore();
  const routes = provider(isOldClient, ANSWERS['422 with a message']);
  assert.match((await meetRemote({ store, routes, returned: { error: 'access_denied' } })).failure, /access_denied/);
  assert.deepEqual((await signsIn({ store })).opened, []);
});

test('a mistyped client secret does not cost the grant', async () => {
  const withSecret = (client_secret) => ({ client: { client_id: 'mine', client_secret } });
  const store = await staleStore(withSecret('right-secret'));
  const routes = { [TOKEN]: () => status(401, { error: 'invalid_client' }) };
  assert.match((await meetRemote({ store, routes, oauth: withSecret('wrong-secret') })).failure, /id, secret/);
  assert.deepEqual((await signsIn({ store, oauth: withSecret('right-secret') })).opened, []);
});
