// Who gets nothing from a gateway that holds people's tokens.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { WebSocket } from 'ws';
import { until } from '../support/basics.mjs';
import { TOKEN, answerOf, bearer, initialize, post, postModern, request, toolCall } from './scene.mjs';
import { PlainBrowser, REDIRECT_URI, linkIn, register, startTeam } from './team.mjs';

/** Resolves to a function that calls a tool on the socket. */
async function openSocket(t, url, token) {
  const socket = new WebSocket(url.replace('http', 'ws'), { headers: bearer(token) });
  t.after(() => socket.terminate());
  await once(socket, 'open');
  const answers = new Map();
  socket.on('message', (data) => answers.set(JSON.parse(data).id, JSON.parse(data)));
  const ask = (message) => (socket.send(JSON.stringify(message)), until(() => answers.get(message.id), 'an answer'));
  await ask(initialize());
  socket.send(JSON.stringify({ jsonrpc: '2.0', method: 'notifications/initialized' }));
  return (name) => ask(toolCall(name));
}

test('a gateway with login refuses', async (t) => {
  const team = await startTeam(t, (it) => ({ ...it, token: TOKEN, login: { ...it.login, recheckSeconds: 1 } }));
  const { origin, url, people, company, accounts, notes } = team;
  const [ada, bo] = [new PlainBrowser(team, 'ada'), new PlainBrowser(team, 'bo')];
  const [adas, bos] = [await ada.signIn(), await bo.signIn()];
  const isConnected = async (client) => (await client.names()).includes('notes_read_note');
  const codesRedeemed = (oidc) =>
    oidc.requests.filter(({ params }) => params.grant_type === 'authorization_code').length;

  await t.test('a forwarded link', async () => {
    const link = linkIn(await adas.text('notes_sign_in'));
    for (const browser of [bo, new PlainBrowser(team, 'bo')]) {
      const page = await browser.go(link);
      assert.equal(page.status, 403);
      assert.match(page.html, /made for someone else/);
      assert.doesNotMatch(page.html, /<form/);
    }
    assert.match(
      (await new PlainBrowser(team, 'bo').send(link)).next,
      RegExp(`^${company.issuer}`),
      'it signs nobody in',
    );
    assert.equal(accounts.requests.length, 0);
  });

  await t.test("a forwarded address of the server's own sign-in", async () => {
    const { next } = await ada.manage({ connect: 'notes' }, accounts.issuer);
    assert.equal((await bo.go(next)).status, 400);
    assert.equal(codesRedeemed(accounts), 0);
    assert.deepEqual([await isConnected(adas), await isConnected(bos)], [false, false]);
  });

  await t.test('a client without consent, though the person is signed in everywhere', async () => {
    const asked = company.requests.filter(({ route }) => route === 'authorization').length;
    const { authorizeUrl } = await register(team, '<img src=x onerror=alert(1)>');
    await ada.go(authorizeUrl);
    const page = await ada.go(authorizeUrl);
    assert.deepEqual([page.status, page.next], [200, null]);
    assert.match(page.html, /&lt;img src=x/);
    assert.doesNotMatch(page.html, /<img/);
    assert.match(page.html, /sent to <strong><bdi>127\.0\.0\.1</);
    const back = new URL((await ada.press(page, { decision: 'deny' })).next).searchParams;
    assert.deepEqual([back.get('error'), back.get('code')], ['access_denied', null]);
    assert.equal((await ada.press(page, { decision: 'allow' })).status, 400, 'a decision stands');
    const elsewhere = await ada.go(authorizeUrl.replace('back', 'other'));
    assert.deepEqual([elsewhere.status, elsewhere.next], [400, null]);
    assert.equal(company.requests.filter(({ route }) => route === 'authorization').length, asked);
  });

  await t.test('a forged consent, and a forged form of the connections page', async () => {
    const { authorizeUrl } = await register(team);
    const [theirs, hers] = [await bo.go(authorizeUrl), await ada.go(authorizeUrl)];
    const connections = await ada.go(`${origin}/connections`);
    const forgeries = [
      [hers.action, { ...theirs.fields, decision: 'allow' }],
      [hers.action, { decision: 'allow' }],
      [hers.action, { ...hers.fields, decision: 'allow' }, { origin: 'https://other.example' }],
      [connections.action, { connect: 'notes' }],
      [connections.action, { ...(await bo.go(connections.url)).fields, connect: 'notes' }],
      [connections.action, { ...connections.fields, connect: 'notes' }, { origin: 'https://other.example' }],
    ];
    for (const forgery of forgeries) {
      const { status, next } = await ada.send(...forgery);
      assert.deepEqual([status, next], [400, null]);
    }
    for (const { headers } of [hers, connections]) {
      assert.match(headers.get('content-security-policy'), /frame-ancestors 'none'/);
      assert.equal(headers.get('x-frame-options'), 'DENY');
    }
    assert.match((await ada.press(hers, { decision: 'allow' })).next, RegExp(`^${REDIRECT_URI}\\?code=`));
  });

  await t.test('a state that is replayed, missing, or from another browser or server', async () => {
    const consent = async () => ada.go((await register(team)).authorizeUrl);
    const trips = [
      [company, async () => ada.press(await consent(), { decision: 'allow' }, `${origin}/callback`)],
      [accounts, () => ada.manage({ connect: 'tasks' }, `${origin}/callback`)],
    ];
    for (const [oidc, travel] of trips) {
      const [{ next }, redeemed] = [await travel(), codesRedeemed(oidc)];
      const copy = Object.assign(new PlainBrowser(team), { jars: structuredClone(ada.jars) });
      assert.equal((await bo.send(next)).status, 400);
      assert.equal((await ada.send(next.replace('state=', 'other='))).status, 400);
      assert.equal((await ada.send(next)).status, 303);
      for (const browser of [ada, copy]) assert.equal((await browser.send(next)).status, 400);
      assert.equal(codesRedeemed(oidc), redeemed + 1);
    }
    const { next } = await ada.manage({ connect: 'notes' }, `${origin}/callback`);
    assert.equal((await ada.send(next.replace('/notes', '/tasks'))).status, 400);
    assert.equal(await isConnected(adas), false);
  });

  await t.test("a fall back on another person's token", async () => {
    await ada.manage({ connect: 'notes' });
    assert.equal(await adas.text('notes_read_note'), 'a note');
    const seen = notes.seen.length;
    assert.match(await bos.text('notes_read_note'), /must connect/);
    const shared = async (message) => answerOf(await postModern(url, message, bearer()));
    assert.equal((await shared(toolCall('notes_read_note'))).error.data.code, 'tool_hidden');
    assert.ok((await shared(request('tools/list'))).result.tools.every(({ name }) => name.startsWith('wiki_')));
    assert.equal(notes.seen.length, seen);
    assert.equal((await post(url, initialize(), bearer(notes.seen[0].token))).status, 401);
  });

  await t.test('a person of another domain, or whose address is not verified', async () => {
    people.cy = { email: 'cy@other.example', email_verified: true };
    people.di = { email: 'di@example.com', email_verified: false };
    for (const browser of [new PlainBrowser(team, 'cy'), new PlainBrowser(team, 'di')]) {
      const page = await browser.press(await browser.go((await register(team)).authorizeUrl), { decision: 'allow' });
      assert.deepEqual([page.status, page.next, browser.jars.get(origin).size], [403, null, 0]);
    }
  });

  await t.test('a revoked client, also on a socket that is open', async (t) => {
    const revoked = await ada.signIn('To be revoked');
    const call = await openSocket(t, url, revoked.token);
    assert.ok((await call('notes_read_note')).result);
    const [, revoke] = /value="([^"]+)" aria-label="Revoke To be/.exec((await ada.go(`${origin}/connections`)).html);
    await bo.manage({ revoke });
    assert.equal(await revoked.status(), 200, 'only its own person can revoke it');
    assert.doesNotMatch((await ada.manage({ revoke })).html, /To be revoked/);
    assert.equal((await revoked.refresh()).error, 'invalid_grant');
    assert.equal(await revoked.status(), 401);
    assert.match((await call('notes_read_note')).error.message, /access has ended/);
    assert.equal(await adas.text('notes_read_note'), 'a note');
  });

  await t.test('a person whom the provider has removed, and one whom it has moved out', async (t) => {
    const call = await openSocket(t, url, adas.token);
    delete people.ada;
    people.bo.email = 'bo@other.example';
    await until(async () => (await adas.status()) === 401 && (await bos.status()) === 403, 'the provider to be asked');
    assert.equal((await adas.refresh()).error, 'invalid_grant');
    assert.match((await call('notes_read_note')).error.message, /access has ended/);
    for (const browser of [ada, bo])
      assert.match((await browser.send(`${origin}/connections`)).next, RegExp(`^${company.issuer}`));
  });
});
