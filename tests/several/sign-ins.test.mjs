// Several servers that each want a person to sign in.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createSandbox } from '../acceptance/faults/lib/sandbox.mjs';
import { CLI, finish, start, until } from '../support/basics.mjs';
import { launchChromium } from '../support/chromium.mjs';
import { fileWith } from '../support/command.mjs';
import { signInAt, startOidc } from '../support/oidc.mjs';
import { connectStdio, ERAS, startServer, WITHOUT_DISCOVERY } from '../support/sdk.mjs';
import { startProtected } from './scene.mjs';

async function scene(t) {
  const [oidc, chromium, sandbox] = [await startOidc(t), await launchChromium(t), createSandbox()];
  t.after(sandbox.remove);
  const servers = {
    a: await startProtected(t, oidc),
    b: await startProtected(t, oidc, 'modern'),
    c: await startProtected(t, oidc),
    open: await startServer(t, 'handshake'),
  };
  const entries = Object.entries(servers).map(([name, { url }]) => [name, { url }]);
  const file = fileWith(t, JSON.stringify({ mcpServers: Object.fromEntries(entries) }));
  const flags = ['--config', file, '--store', 'file'];
  const run = (...args) => finish(t, process.execPath, [CLI, ...args], { env: sandbox.env });
  /** Signs in under the name of the server that the page is for. */
  const visit = async (url) => {
    const [account] = entries.find(([, entry]) => entry.url === new URL(url).searchParams.get('resource'));
    await signInAt(chromium, url, { account });
    return account;
  };
  const tab = (index) => until(() => sandbox.launches()[index], 'a tab');
  return { servers, sandbox, flags, run, visit, tab };
}

for (const era of ERAS) {
  test(`for a ${era} client, tabs open one at a time, and a link works out of turn`, async (t) => {
    const { servers, sandbox, flags, run, visit, tab } = await scene(t);
    // The modern SDK discovers through a process of its own, which would open a tab too.
    const peer = await connectStdio(t, era, flags, { sandbox, ...(era === 'modern' && WITHOUT_DISCOVERY) });
    const names = async () =>
      (await peer.client.listTools(undefined, { cacheMode: 'bypass' })).tools.map(({ name }) => name);
    const waiting = async () => (await names()).filter((name) => name.endsWith('_sign_in')).map((name) => name[0]);
    assert.deepEqual(await waiting(), ['a', 'b', 'c']);
    assert.equal(await peer.text('open_echo', { text: 'meanwhile' }), 'meanwhile');
    const links = await Promise.all(
      ['a', 'b', 'c'].map((name) => until(async () => /http\S+/.exec(await peer.text(`${name}_sign_in`))?.[0])),
    );
    const first = await tab(0);
    assert.equal(sandbox.launches().length, 1);

    await visit(links.find((link) => link !== first));
    await until(async () => (await waiting()).length === 2, 'the tools of the one out of turn');
    assert.equal(sandbox.launches().length, 1);
    await visit(first);
    await visit(await tab(1));
    await until(async () => (await waiting()).length === 0, 'all tools');
    for (const name of ['a', 'b', 'c']) {
      assert.equal(await peer.text(`${name}_echo`, { text: name }), name);
      assert.deepEqual([...servers[name].subjects], [name]);
    }
    assert.equal(sandbox.launches().length, 2);
    assert.equal(
      (await run('status', servers.b.url, '--store', 'file')).code,
      0,
      'the sign-in is that of the server alone',
    );
  });
}

test('login, status and logout take the servers in turn', async (t) => {
  const { sandbox, flags, run, visit, tab } = await scene(t);
  const signedIn = async () => {
    const { servers } = JSON.parse((await run('status', ...flags, '--json')).stdout);
    return Object.keys(servers).filter((name) => servers[name].signedIn);
  };
  const login = start(t, process.execPath, [CLI, 'login', ...flags], { env: sandbox.env });
  for (const [index, name] of ['a', 'b', 'c'].entries()) assert.equal(await visit(await tab(index)), name);
  assert.equal(await login.ended, 0, login.stdout);
  assert.match(login.stdout, /^open\n {2}It asks for no sign-in/m);
  assert.equal((await run('login', ...flags)).code, 0);
  assert.deepEqual([await signedIn(), sandbox.launches().length], [['a', 'b', 'c'], 3]);
  assert.match((await run('logout', ...flags, 'b')).stdout, /^b\n {2}Signed out/);
  assert.deepEqual(await signedIn(), ['a', 'c']);
  assert.match((await run('logout', ...flags, 'opne')).stderr, /no remote server "opne". Did you mean open/);
});
