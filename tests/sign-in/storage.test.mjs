// The files of a sign-in, without a keychain.
import assert from 'node:assert/strict';
import { closeSync, cpSync, existsSync, openSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { test } from 'node:test';
import { fileStore } from '../../pkg/system.js';
import { at, scratch, until } from '../support/basics.mjs';
import { runToEnd } from '../support/command.mjs';
import { IS_WINDOWS, onPosix, onWindows } from '../support/windows.mjs';
import { ISSUER, meetRemote, SERVER } from './remote.mjs';
import { protect, signedIn } from './scene.mjs';

test('a record of format 1 still opens and refreshes', async (t) => {
  const folder = scratch(t);
  cpSync(at('tests', 'sign-in', 'format-1', 'plain'), folder, { recursive: true });
  const { failure, opened, to } = await meetRemote({ store: fileStore({ folder, protection: 'file' }) });
  assert.deepEqual([failure, opened], [undefined, []]);
  assert.deepEqual(to(`${ISSUER}/token`)[0].form, {
    grant_type: 'refresh_token',
    refresh_token: 'stored-refresh-token',
    client_id: 'registered-client',
    resource: SERVER,
  });
});

test('a stored sign-in goes out on the first POST, with no request before it', async (t) => {
  const { server, authority, user } = await signedIn(t);
  server.log.length = authority.log.length = 0;
  await user.join();
  assert.deepEqual([server.log[0].method, Boolean(server.log[0].grant)], ['initialize', true]);
  assert.deepEqual(authority.log, []);
});

test('folders are 0700 and files 0600 whatever the umask', onPosix, async (t) => {
  const mask = process.umask(0);
  t.after(() => process.umask(mask));
  const { user } = await signedIn(t);
  const mode = (...path) => (statSync(join(user.folder, ...path)).mode & 0o777).toString(8);
  assert.equal(mode(), '700');
  assert.deepEqual(new Set(readdirSync(user.folder).map((name) => mode(name))), new Set(['600']));
});

test("the folder is our variable's, else one inside mcp-remote's, else the state folder", async (t) => {
  const { user } = await protect(t);
  const folderOfLogin = async () => dirname(JSON.parse((await user.run('login', '--json')).stdout).path);
  assert.equal(await folderOfLogin(), user.folder);
  user.env.MCP_GANGWAY_CONFIG_DIR = scratch(t);
  assert.equal(await folderOfLogin(), user.env.MCP_GANGWAY_CONFIG_DIR);
  user.env.MCP_GANGWAY_CONFIG_DIR = user.env.MCP_REMOTE_CONFIG_DIR = '';
  user.env.USERPROFILE = scratch(t);
  const usual = IS_WINDOWS ? join(user.env.USERPROFILE, '.mcp-gangway') : join(user.env.XDG_STATE_HOME, 'mcp-gangway');
  assert.equal(await folderOfLogin(), usual);
});

test('--resource, headers and authorize parameters each keep an account apart', async (t) => {
  const { server, user } = await protect(t);
  const accounts = [[], ['--resource', server.url], ['--header', 'X-Tenant: b'], ['--authorize-param', 'login_hint=b']];
  for (const args of [...accounts, ...accounts]) await (await user.join({ args })).quit();
  const grants = server.runs.map(({ grant }) => grant);
  assert.deepEqual(
    grants.map((grant) => grants.indexOf(grant)),
    [0, 1, 2, 3, 0, 1, 2, 3],
  );
});

for (const command of ['login', 'logout']) {
  test(`a record of a newer format is reported and left alone, until ${command} sets it aside`, async (t) => {
    const { user, path } = await signedIn(t);
    const newer = '{"format":2,"vault":[]}';
    writeFileSync(path, newer);
    assert.match(await user.refusal(), /newer mcp-gangway.*"mcp-gangway login"/);
    assert.match((await user.run('status')).stderr, /newer mcp-gangway/);
    assert.equal(readFileSync(path, 'utf8'), newer);
    user.expectTabs(1, 'with the newer record');
    assert.equal((await user.run(command)).code, 0);
    assert.deepEqual(user.setAside(), [newer]);
    await user.join();
  });
}

test('a damaged record is set aside by a new sign-in', async (t) => {
  const { user, path, text } = await signedIn(t);
  const damages = ['', text.slice(0, 200), '{"cipher":"aes-', '\0\0\0', '[]'];
  for (const damaged of damages) {
    writeFileSync(path, damaged);
    await (await user.join()).quit();
  }
  assert.deepEqual(user.setAside(), damages);
});

test("a killed writer's whole draft becomes the record, and a partial one is removed", async (t) => {
  const { authority, user, path, text: spent } = await signedIn(t);
  const refresh = async () => {
    authority.grants.expireAccessTokens();
    await (await user.join()).quit();
  };
  await refresh();
  cpSync(path, `${path}.whole.tmp`);
  writeFileSync(`${path}.partial.tmp`, spent.slice(0, 100));
  writeFileSync(path, spent);
  await refresh();
  assert.equal(authority.grants.replays, 0);
  assert.deepEqual(
    readdirSync(user.folder).filter((name) => name.startsWith(basename(path))),
    [basename(path)],
  );
});

test('a bridge that is told to stop during a refresh saves the rotated token first', onPosix, async (t) => {
  const { authority, user } = await signedIn(t);
  const client = await user.join();
  const { sendTokens } = authority;
  authority.sendTokens = (x, tokens) => {
    client.bridge.signal('SIGTERM');
    setTimeout(() => sendTokens(x, tokens), 300);
  };
  authority.grants.expireAccessTokens();
  client.call();
  await until(() => client.bridge.ended);
  assert.equal(JSON.parse((await user.stored()).text).tokens.refresh, authority.grants.all[0].refreshToken);
});

test('--store memory writes nothing, and --store keychain never falls back to a plain file', onPosix, async (t) => {
  const { user } = await protect(t);
  await (await user.join({ args: ['--store', 'memory'] })).quit();
  const { code, stderr } = await user.run('login', '--store', 'keychain');
  assert.equal(code, 1);
  assert.match(stderr, /could not be saved.*no keychain answers/);
  assert.deepEqual(user.sandbox.files(), []);
});

test('a sign-in that version 0.1 kept in AppData is moved, and still opens', onWindows, async (t) => {
  const home = scratch(t);
  const env = { MCP_REMOTE_CONFIG_DIR: '', USERPROFILE: home, LOCALAPPDATA: join(home, 'AppData', 'Local') };
  const earlier = join(env.LOCALAPPDATA, 'Packages', 'Claude_1', 'LocalCache', 'Local', 'mcp-gangway');
  cpSync(at('tests', 'sign-in', 'format-1', 'plain'), earlier, { recursive: true });
  const { signedIn: opens, path } = JSON.parse((await runToEnd(t, ['status', SERVER, '--json'], { env })).stdout);
  assert.deepEqual([opens, dirname(path), existsSync(earlier)], [true, join(home, '.mcp-gangway'), false]);
});

for (const [name, heldMs] of [
  ['for a moment', 300],
  ['throughout', Infinity],
]) {
  test(`a refresh while another program has the record open ${name} costs no sign-in`, onWindows, async (t) => {
    const { authority, user, path } = await signedIn(t);
    const client = await user.join();
    const { sendTokens } = authority;
    let release;
    authority.sendTokens = (x, tokens) => {
      const reader = openSync(path, 'r');
      release = () => closeSync(reader);
      if (heldMs < Infinity) setTimeout(release, heldMs);
      authority.sendTokens = sendTokens;
      sendTokens(x, tokens);
    };
    authority.grants.expireAccessTokens();
    await client.result(client.call());
    await client.quit({ crash: true });
    if (heldMs === Infinity) release();
    authority.grants.expireAccessTokens();
    await user.join();
    user.expectTabs(1, 'after both refreshes');
    assert.equal(authority.grants.replays, 0);
  });
}
