// A person who takes their time. The cases run side by side, since several wait out the 20 s of patience.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ModernServer } from '../acceptance/faults/lib/modern-server.mjs';
import { sleep, until } from '../support/basics.mjs';
import { protect } from './scene.mjs';

const toolsOf = async (client) => (await client.result(client.request('tools/list'))).tools.map(({ name }) => name);
const announcement = (client) =>
  until(() => client.inbox.some(({ method }) => method === 'notifications/tools/list_changed'), 'an announcement');

describe('a slow sign-in', { concurrency: true }, () => {
  test('initialize is answered locally, callers are told, and the real handshake follows', async (t) => {
    const { server, user } = await protect(t, { away: true });
    const client = user.bridge();
    const { protocolVersion, capabilities } = await client.handshake({ protocolVersion: '2025-06-18' });
    const announcing = { listChanged: true };
    assert.equal(protocolVersion, '2025-06-18');
    assert.deepEqual(capabilities, { tools: announcing, prompts: announcing, resources: announcing });
    assert.deepEqual(await toolsOf(client), ['sign_in']);
    assert.match((await client.error(client.call())).message, /Sign-in to the server is pending.*open http/);
    user.browser.attend();
    await announcement(client);
    assert.deepEqual(await toolsOf(client), ['echo']);
    assert.deepEqual(
      [...server.sessions.values()].map(({ initialized }) => initialized),
      [true],
    );
    assert.deepEqual(server.runs, []);
  });

  test('the local answer is the one remembered from last time', async (t) => {
    const { authority, user } = await protect(t, { away: true });
    const first = user.bridge();
    const [real] = await Promise.all([first.handshake(), user.tab().then((url) => user.browser.visit(url))]);
    await until(() => user.sandbox.files().some((file) => file.endsWith('.initialize.json')));
    await first.quit();
    authority.grants.revoke();
    assert.deepEqual(await user.bridge().handshake(), real);
    user.expectTabs(2, 'while the second sign-in is pending');
  });

  test('the tools of last time are listed meanwhile, under the policy of today', async (t) => {
    const { authority, user } = await protect(t, { away: true, server: { tools: { extra() {} } } });
    const first = user.bridge();
    await Promise.all([first.handshake(), user.tab().then((url) => user.browser.visit(url))]);
    assert.deepEqual(await toolsOf(first), ['echo', 'extra']);
    await until(() => user.sandbox.files().some((file) => file.includes('.tools')));
    await first.quit();
    authority.grants.revoke();
    const second = user.bridge({ args: ['--ignore-tool', 'extra'] });
    await second.handshake();
    assert.deepEqual(await toolsOf(second), ['echo']);
    assert.match((await second.error(second.call())).message, /open http/);
    await user.browser.visit(await user.tab(1));
    await announcement(second);
    await second.result(second.call());
  });

  test('server/discover is answered locally too', async (t) => {
    const { user } = await protect(t, { away: true, kind: ModernServer });
    const client = user.bridge({ modern: true });
    assert.deepEqual((await client.result(client.request('server/discover'))).supportedVersions, ['2026-07-28']);
    assert.deepEqual(await toolsOf(client), ['sign_in']);
    user.browser.attend();
    await until(async () => (await toolsOf(client)).includes('echo'));
  });

  for (const open of [['initialize'], ['initialize', 'notifications/initialized']]) {
    test(`the first list offers the sign-in, and is announced afterwards, where only ${open.join(' and ')} need no token`, async (t) => {
      const { server, user } = await protect(t, { away: true, guard: { isPublic: (x) => open.includes(x.method) } });
      const client = user.bridge();
      await client.handshake();
      assert.deepEqual(await toolsOf(client), ['sign_in']);
      user.browser.attend();
      await announcement(client);
      assert.deepEqual(await toolsOf(client), ['echo']);
      assert.ok(server.log.findLast(({ method }) => method === 'tools/list').session.initialized);
      user.expectTabs(1, 'for one sign-in');
    });
  }

  test('check waits, also where the first refusal meets a notification', async (t) => {
    const { user } = await protect(t, { away: true, guard: { isPublic: (x) => x.method === 'initialize' } });
    const checking = user.run('check');
    await user.tab();
    await sleep(21_000);
    user.browser.attend();
    const { code, stdout } = await checking;
    assert.equal(code, 0, stdout);
  });

  test('a client that leaves ends the wait, and the process', async (t) => {
    const { user } = await protect(t, { away: true });
    const client = user.bridge();
    const opening = client.send(client.draftInitialize());
    await user.tab();
    client.closeStdin();
    assert.match((await client.error(opening)).message, /closed its side before the sign-in.*login/);
    assert.equal(await until(() => client.bridge.ended), 'code 0');
  });

  test('--auth-timeout ends it with an error that names the flag', async (t) => {
    const { user } = await protect(t, { away: true });
    assert.match(await user.refusal({ args: ['--auth-timeout', '1'] }), /within 1 s\..*--auth-timeout/);
  });

  test('a copy takes over the sign-in of one that was killed', async (t) => {
    const { server, user } = await protect(t, { away: true });
    const first = user.bridge();
    first.send(first.draftInitialize());
    await user.tab();
    const second = user.bridge();
    const handshake = second.handshake();
    await until(() => server.log.filter(({ method }) => method === 'initialize').length === 2);
    await first.quit({ crash: true });
    await user.browser.visit(await user.tab(1));
    await handshake;
    await until(async () => (await second.answer(second.call())).result);
  });

  test('calls that each need another scope all get their turn', async (t) => {
    const toolScopes = { a: 'scope:a', b: 'scope:b', c: 'scope:c' };
    const client = await (await protect(t, { guard: { toolScopes } })).user.join();
    await Promise.all(Object.keys(toolScopes).map((name) => client.result(client.call(name))));
  });

  test('a step-up that is denied fails its own call only', async (t) => {
    const { authority, user } = await protect(t, { guard: { toolScopes: { write: 'notes:write' } } });
    const client = await user.join();
    authority.consents = false;
    assert.match((await client.error(client.call('write'))).message, /access_denied/);
    assert.equal(authority.seen('authorize')[1].fields.scope, 'notes:read notes:write');
    await client.result(client.call());
  });
});
