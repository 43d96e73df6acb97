// Records under a key in a real Secret Service: gnome-keyring, on a D-Bus session of the test's own.
import assert from 'node:assert/strict';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { at, CLI, finish, scratch, start, until } from '../support/basics.mjs';
import { onWindows } from '../support/windows.mjs';
import { SERVER } from './remote.mjs';
import { protect } from './scene.mjs';

const onLinux = { skip: process.platform !== 'linux' };
const SECRETS = 'org.freedesktop.secrets';

/** A bus that starts no service by itself, so that nothing of the machine's own is reached. */
async function startBus(t) {
  const folder = scratch(t);
  const policy = '<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>';
  const config = `<busconfig><listen>unix:dir=${folder}</listen><policy context="default">${policy}</policy></busconfig>`;
  writeFileSync(join(folder, 'bus.conf'), config);
  const bus = start(t, 'dbus-daemon', [`--config-file=${join(folder, 'bus.conf')}`, '--nofork', '--print-address']);
  return until(() => bus.stdout.endsWith('\n') && bus.stdout.trim(), 'the bus');
}

async function scene(t) {
  const parts = await protect(t, { env: { DBUS_SESSION_BUS_ADDRESS: await startBus(t) } });
  const { env } = parts.user;
  const call = (...words) =>
    finish(t, 'dbus-send', ['--session', '--print-reply', `--dest=${SECRETS}`, ...words], { env });
  const service = (method, value) =>
    call('/org/freedesktop/secrets', `org.freedesktop.Secret.Service.${method}`, value);
  let daemon;
  const keyring = {
    async start() {
      daemon = start(t, 'gnome-keyring-daemon', ['--foreground', '--unlock', '--components=secrets'], { env });
      daemon.child.stdin.end('a password');
      await until(async () => (await service('ReadAlias', 'string:default')).stdout.includes('login'), 'the keyring');
    },
    stop: () => daemon.child.kill() && daemon.ended,
    lock: () => service('Lock', 'array:objpath:/org/freedesktop/secrets/collection/login'),
  };
  await keyring.start();
  return { ...parts, keyring };
}

test('a sign-in is encrypted, and outlasts a restart of the keychain and a refresh', onLinux, async (t) => {
  const { authority, user, keyring } = await scene(t);
  await (await user.join()).quit();
  assert.match((await user.run('status')).stdout, /encrypted under a key in the OS keychain/);
  await keyring.stop();
  await keyring.start();
  authority.grants.expireAccessTokens();
  await (await user.join()).quit();
  user.expectTabs(1, 'after the restart');
  const everything = user.sandbox
    .files()
    .map((file) => readFileSync(file, 'latin1'))
    .join();
  assert.deepEqual(
    authority.credentials.filter(({ value }) => everything.includes(value)),
    [],
  );
});

for (const trouble of ['lock', 'stop']) {
  test(`after a ${trouble} of the keychain the record is reported, and kept for later`, onLinux, async (t) => {
    const { user, keyring } = await scene(t);
    await user.run('login');
    const { path, text } = await user.stored();
    await keyring[trouble]();
    assert.match(await user.refusal(), /keychain.*It was left as it is/);
    assert.equal(readFileSync(path, 'utf8'), text);
    await keyring.stop();
    await keyring.start();
    await user.join();
    user.expectTabs(1, 'once the keychain is back');
  });
}

test('without the keychain, login sets the record aside and status shows the plain file', onLinux, async (t) => {
  const { user, keyring } = await scene(t);
  await user.run('login');
  const { text } = await user.stored();
  await keyring.stop();
  assert.match((await user.run('login')).stdout, /not encrypted; only you can read the file/);
  assert.deepEqual(user.setAside(), [text]);
});

test('--store file writes a plain record, which a refresh without the flag encrypts', onLinux, async (t) => {
  const { authority, user } = await scene(t);
  await user.run('login', '--store', 'file');
  assert.equal((await user.status()).protection, 'file');
  authority.grants.expireAccessTokens();
  await user.join();
  assert.equal((await user.status()).protection, 'keychain');
});

test('an encrypted record of format 1 still opens', onLinux, async (t) => {
  const { env, folder } = (await scene(t)).user;
  cpSync(at('tests', 'sign-in', 'format-1', 'sealed'), folder, { recursive: true });
  const entry =
    "new (require('@napi-rs/keyring').Entry)('mcp-gangway', 'fixture', { linux: { store: 'secret-service' } })";
  const key = Buffer.alloc(32, 1).toString('base64');
  await finish(t, process.execPath, ['-e', `${entry}.setPassword('${key}')`], { env, cwd: at() });
  // `status` reads the store and makes no request.
  const { stdout } = await finish(t, process.execPath, [CLI, 'status', SERVER], { env });
  assert.match(stdout, /^Signed in.*registered-client.*OS keychain/s);
});

test('a bus that accepts and never answers freezes nothing', onLinux, async (t) => {
  const path = join(scratch(t), 'bus');
  const callers = new Set();
  const bus = createServer((socket) => callers.add(socket.resume().on('close', () => callers.delete(socket))));
  bus.listen(path);
  t.after(() => bus.close());
  const { user } = await protect(t, { env: { DBUS_SESSION_BUS_ADDRESS: `unix:path=${path}` } });
  const stopped = user.start('login');
  await until(() => callers.size > 0, 'a call to the bus');
  stopped.child.kill('SIGTERM');
  await stopped.ended;
  await until(() => callers.size === 0, 'the call to end');
  assert.match((await user.run('login')).stdout, /^Signed in.*not encrypted/s);
});

test("a sign-in is encrypted under a key in Windows' Credential Manager", onWindows, async (t) => {
  const { authority, user } = await protect(t);
  await user.run('login');
  authority.grants.expireAccessTokens();
  await user.join();
  user.expectTabs(1, 'after a refresh');
  assert.equal((await user.status()).protection, 'keychain');
  assert.ok(!(await user.stored()).text.includes(authority.grants.all[0].refreshToken));
});
