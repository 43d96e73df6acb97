// Each person as themselves.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as modern from '@modelcontextprotocol/client';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { serve, sleep, until } from '../support/basics.mjs';
import { launchChromium } from '../support/chromium.mjs';
import { loopbackContext, passPages } from '../support/oidc.mjs';
import { connect, connectHttp } from '../support/sdk.mjs';
import { bearer, toolCall } from './scene.mjs';
import { KEY, PlainBrowser, linkIn, register, startTeam } from './team.mjs';

const TRANSPORTS = { handshake: StreamableHTTPClientTransport, modern: modern.StreamableHTTPClientTransport };
const refreshes = (oidc) => oidc.requests.filter(({ params }) => params.grant_type === 'refresh_token');

/** An official SDK's client that is given only the URL. `visit` takes the person through the pages. */
async function signInWithSdk(t, era, url, visit) {
  const kept = {};
  const { origin } = await serve(t, (request, response) => {
    kept.returned ??= new URL(request.url, origin).searchParams;
    response.end('Signed in.');
  });
  const authProvider = {
    redirectUrl: `${origin}/back`,
    clientMetadata: { client_name: `A ${era} client`, redirect_uris: [`${origin}/back`] },
    redirectToAuthorization: (page) => void (kept.page = page.href),
  };
  for (const name of ['clientInformation', 'tokens', 'codeVerifier', 'discoveryState']) {
    authProvider[name] = () => kept[name];
    authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (kept[name] = value);
  }
  const transport = () => new TRANSPORTS[era](new URL(url), { authProvider });
  const first = transport();
  await assert.rejects(connect(t, era, first));
  await visit(kept.page);
  await until(() => kept.returned, 'the browser to come back');
  await first.finishAuth(era === 'modern' ? kept.returned : kept.returned.get('code'));
  return connect(t, era, transport());
}

test('two people sign in with only the URL, and each server sees each as themselves', async (t) => {
  const [team, chromium] = await Promise.all([startTeam(t), launchChromium(t)]);
  const { url, notes, tasks, accounts } = team;
  const peers = {};
  for (const [name, era] of [
    ['ada', 'handshake'],
    ['bo', 'modern'],
  ]) {
    const page = await (await loopbackContext(chromium)).newPage();
    await page.setViewportSize({ width: 320, height: 640 });
    const press = async (role, label, account) => {
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= 320), 'the page fits a phone');
      await Promise.all([page.waitForEvent('load'), page.getByRole(role, { name: label }).click()]);
      if (account) await passPages(page, { account });
    };
    peers[name] = await signInWithSdk(t, era, url, async (address) => {
      await page.goto(address);
      await page.reload();
      await press('button', 'Allow', name);
      for (const server of ['notes', 'tasks']) await press('button', `Connect ${server}`, `${name}-there`);
      assert.equal(await page.getByRole('button', { name: 'Disconnect' }).count(), 2);
      await press('link', `Continue to A ${era} client`);
    });
  }
  async function expectThemselves() {
    for (const [name, peer] of Object.entries(peers)) {
      for (const [prefix, server] of Object.entries({ notes, tasks })) {
        assert.equal(await peer.text(`${prefix}_read_note`), 'a note');
        assert.equal(server.seen.findLast(({ isCall }) => isCall).sub, `${name}-there`);
      }
      assert.equal(await peer.text('wiki_read_note'), 'a note');
    }
  }
  await t.test('at first', expectThemselves);

  await t.test('when the tokens rotate, with one refresh for many calls', async () => {
    for (const server of [notes, tasks]) server.seen.forEach(({ token }) => server.refused.add(token));
    await Promise.all(Array.from({ length: 8 }, () => peers.ada.text('notes_read_note')));
    assert.equal(refreshes(accounts).filter(({ params }) => params.resource === notes.url).length, 1);
    await expectThemselves();
    assert.equal(refreshes(accounts).length, 4);
  });

  await t.test('after a restart with a new key, and after one without the old key', async () => {
    const next = 'the second key, of 32 characters or more';
    for (const keys of [[next, KEY], [next]]) {
      await team.restart({ keys });
      notes.seen.forEach(({ token }) => notes.refused.add(token));
      await expectThemselves();
    }
    assert.ok(refreshes(accounts).every(({ status }) => status === 200));
  });

  await t.test('no token is in the storage, the log or a message', () => {
    const files = readdirSync(team.folder, { recursive: true, withFileTypes: true }).filter((it) => it.isFile());
    const stored = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1')).join();
    assert.match(stored, /vault\.[\w-]{22}/);
    const everything = stored + team.output() + JSON.stringify(Object.values(peers).map((peer) => peer.received));
    const issued = [...accounts.requests, ...team.company.requests].filter(({ route }) => route === 'token');
    const tokens = issued.flatMap(({ body }) => [body.access_token, body.refresh_token]);
    assert.ok(tokens.length > 20 && tokens.every((token) => token && !everything.includes(token)));
  });

  await t.test('another site cannot frame the consent page', async () => {
    const { authorizeUrl } = await register(team);
    const { origin } = await serve(t, (_, response) => response.end(`<!doctype html><iframe src="${authorizeUrl}">`));
    const page = await (await loopbackContext(chromium)).newPage();
    const [refusal] = await Promise.all([page.waitForEvent('requestfailed'), page.goto(origin)]);
    assert.deepEqual([refusal.url(), refusal.failure().errorText], [authorizeUrl, 'net::ERR_BLOCKED_BY_RESPONSE']);
  });
});

test('a server that is not connected', async (t) => {
  const team = await startTeam(t, (it) => ({ ...it, login: { ...it.login, allow: 'everyone' } }), 'policy-entry.mjs');
  const { url, notes, accounts } = team;
  const ada = new PlainBrowser(team, 'ada');
  const client = await ada.signIn();
  const headers = bearer(client.token);
  const follow = async (link, connect) => ada.press(await ada.go(link), { connect });

  await t.test('shows its sign_in tool in a session, and then its own tools', async (t) => {
    const peer = await connectHttp(t, 'handshake', url, { headers });
    const names = async () => (await peer.client.listTools()).tools.map(({ name }) => name);
    assert.deepEqual((await names()).slice(0, 3), ['notes_sign_in', 'tasks_sign_in', 'wiki_echo']);
    await follow(linkIn(await peer.text('tasks_sign_in')), 'tasks');
    assert.match(await peer.text('tasks_sign_in'), /is connected/);
    await until(() => peer.heard('notifications/tools/list_changed')[0], 'an announcement');
    assert.ok((await names()).includes('tasks_read_note'));

    // By then the session's object has rested, and the server's notification is what wakes it.
    await sleep(7000);
    const announced = peer.heard('notifications/tools/list_changed').length;
    await team.tasks.changeTools();
    await until(() => peer.heard('notifications/tools/list_changed')[announced], "the server's own announcement");

    await ada.manage({ disconnect: 'tasks' });
    assert.ok(accounts.requests.some(({ route, status }) => route === 'revocation' && status === 200));
    assert.equal((await peer.call('tasks_read_note')).isError, true);
    assert.ok((await names()).includes('tasks_sign_in'));
  });

  await t.test('has a client open the link if it can, and goes on with the call', async (t) => {
    const [info, capabilities] = [{ name: 'x', version: '1' }, { elicitation: { url: {} } }];
    const versionNegotiation = { mode: { pin: '2026-07-28' } };
    const clients = [
      ['handshake', new Client(info, { capabilities }), ElicitRequestSchema],
      ['modern', new modern.Client(info, { capabilities, versionNegotiation }), 'elicitation/create'],
    ];
    for (const [era, sdk, elicit] of clients) {
      await ada.manage({ disconnect: 'notes' });
      sdk.setRequestHandler(elicit, ({ params }) => (void follow(params.url, 'notes'), { action: 'accept' }));
      t.after(() => sdk.close());
      await sdk.connect(new TRANSPORTS[era](new URL(url), { requestInit: { headers } }));
      assert.equal((await sdk.callTool({ name: 'notes_read_note' })).content[0].text, 'a note');
    }
  });

  await t.test('asks for a scope that it misses', async () => {
    notes.scope = 'notes:write';
    await follow(linkIn(await client.text('notes_delete_note')), 'notes');
    assert.equal(await client.text('notes_delete_note'), 'deleted');
    assert.deepEqual(notes.seen.at(-1).scope.split(' ').toSorted(), ['notes:read', 'notes:write']);
  });

  await t.test('follows the policy, on the pages too', async () => {
    team.people.bo.may = { servers: ['notes'], tools: ['notes_read_*'] };
    const bo = new PlainBrowser(team, 'bo');
    const limited = await bo.signIn();
    assert.deepEqual(await limited.names(), ['notes_sign_in']);
    assert.equal((await bo.manage({ connect: 'tasks' })).status, 400);
    assert.doesNotMatch((await bo.go(`${team.origin}/connections`)).html, /tasks|wiki/);
    assert.match(await limited.text('notes_sign_in'), /\/connect\/notes/);
    assert.equal((await limited.ask(toolCall('notes_delete_note'))).error.data.code, 'tool_hidden');
  });
});

for (const name of ['notes', 'tasks']) {
  test(`people connect the only server of a gateway (${name})`, async (t) => {
    const team = await startTeam(t, ({ login, servers }) => ({ login, upstream: servers[name] }));
    const ada = new PlainBrowser(team, 'ada');
    const client = await ada.signIn();
    const peer = await connectHttp(t, 'handshake', team.url, { headers: bearer(client.token) });
    assert.deepEqual(await client.names(), ['sign_in']);
    await ada.press(await ada.go(linkIn(await peer.text('sign_in'))), { connect: 'upstream' });
    assert.equal(await client.text('read_note'), 'a note');
    await team.restart();
    assert.equal(await peer.text('read_note'), 'a note');
  });
}
