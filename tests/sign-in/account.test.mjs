// login, status and logout, and the callback that a browser comes back to.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { SseServer } from '../acceptance/faults/lib/sse-server.mjs';
import { freePort, until } from '../support/basics.mjs';
import { atStep, promptOf, protect, signedIn } from './scene.mjs';

/** Where the provider sends the browser, without going there. */
async function returnOf(user, url) {
  return (await user.browser.visit(url, (next) => next.searchParams.has('code'))).url;
}

test('login takes a pasted address after a wrong one, and a bridge finds the sign-in', async (t) => {
  const { user } = await protect(t, { args: ['--no-browser'] });
  const login = user.start('login');
  const returned = await returnOf(user, await promptOf(login));
  login.child.stdin.write(`${returned.origin}/?code=other&state=other\n`);
  await until(() => login.stderr.includes('does not belong'));
  login.child.stdin.write(`  "${returned}"\r\n`);
  assert.equal(await login.ended, 0, login.stderr);
  await user.join();
  user.expectTabs(0, 'with --no-browser');
});

test('login releases a bridge that waits for a browser it cannot reach', async (t) => {
  const { user } = await protect(t, { args: [String(await freePort()), '--no-browser'] });
  const client = user.bridge();
  const handshake = client.handshake();
  await promptOf(client.bridge);
  const login = user.start('login');
  login.child.stdin.write(`${await returnOf(user, await promptOf(login))}\n`);
  await handshake;
  await until(async () => (await client.answer(client.call())).result);
});

test('login reads the challenge of an HTTP+SSE server, which refuses a POST', async (t) => {
  const intercept = (x) => x.verb === 'POST' && x.url.pathname === server.path && !x.send(405);
  const { server, user } = await protect(t, {
    kind: SseServer,
    server: { intercept },
    guard: { metadataPath: '/about' },
  });
  assert.equal((await user.run('login')).code, 0);
  await user.join();
  user.expectTabs(1, 'after the login');
});

test('status tells whether there is a sign-in, by text and exit code, and shows no secret', async (t) => {
  const { authority, user } = await protect(t, { authority: { confidential: true }, args: ['--scope', 'a,b c'] });
  assert.deepEqual(await user.run('status'), { code: 1, stdout: 'Not signed in.\n', stderr: '' });
  await user.run('login');
  const { code, stdout } = await user.run('status');
  assert.equal(code, 0);
  for (const part of [authority.origin, ...authority.clients.keys(), 'a b c', 'renewed'])
    assert.ok(stdout.includes(part), part);
  assert.ok(!authority.credentials.some(({ value }) => stdout.includes(value)));
});

test('logout forgets a sign-in that it cannot revoke, and says so', async (t) => {
  const metadata = ({ origin }) => ({ revocation_endpoint: `${origin}/gone` });
  const { user } = await signedIn(t, { authority: { metadata } });
  assert.match((await user.run('logout')).stdout, /Signed out here\. The grant was not revoked/);
  assert.deepEqual(user.sandbox.files(), []);
  assert.match((await user.run('logout')).stdout, /no sign-in/);
});

// The values that mcp-remote itself derives are pinned in src/auth/oauth/identity.rs.
test('the command feeds the default callback port as mcp-remote does, and --host and --callback-path apply', async (t) => {
  const { server, authority, user } = await protect(t, { env: { VALUE: 'v' } });
  const flags = `--resource ${server.url} --authorize-param z=1 --authorize-param a=2 --header X-B:\${VALUE} --header X-A:1
    --authorization-server ${authority.origin} --host 127.0.0.1 --callback-path /back`;
  await user.run('login', ...flags.split(/\s+/));
  const hashed = `${server.url}|${server.url}|{"a":"2","z":"1"}|{"X-A":"1","X-B":"v"}|authorization-server=${authority.origin}`;
  const first = 3335 + (createHash('md5').update(hashed).digest().readUInt16BE() % 45_816);
  const { hostname, port, pathname } = new URL(authority.seen('token')[0].fields.redirect_uri);
  assert.deepEqual([hostname, pathname], ['127.0.0.1', '/back']);
  // Another program may hold the first.
  assert.ok(port >= first && port < first + 8, `${port} is not among the eight from ${first}`);
});

test('a pinned callback port that is taken is named in the error', async (t) => {
  const { server, user } = await protect(t);
  assert.match(await user.refusal({ args: [String(server.port)] }), new RegExp(`port ${server.port} is not free`));
});

test('the page shows a failed exchange as a failure, with the words of the provider escaped', async (t) => {
  const refuse = (x) => x.json('{"error":"invalid_grant","error_description":"<script>1</script>"}', 400);
  const { user } = await protect(t, { away: true, authority: { intercept: atStep('token', refuse) } });
  const refusal = user.refusal({ args: ['--host', '127.0.0.1'] });
  const page = await fetch(await returnOf(user, await user.tab()));
  assert.equal(page.status, 400);
  assert.match(await page.text(), /Sign-in did not work.*&lt;script&gt;1/);
  assert.match(await refusal, /invalid_grant/);
});

test('--auth-success-url is where the browser lands', async (t) => {
  const { server, user } = await protect(t);
  await user.join({ args: ['--auth-success-url', `${server.origin}/welcome`] });
  assert.equal((await until(() => user.browser.pages[0])).url.pathname, '/welcome');
});

test('login reads a challenge that comes on a redirect', async (t) => {
  const { server, authority, guard, user } = await protect(t, { guard: { metadataPath: '/about' } });
  const challenge = `Gate-Access resource_metadata="${server.origin}${guard.metadataPath}"`;
  server.intercept = (x) =>
    x.url.pathname === server.path &&
    !x.send(302, '', { location: `${authority.origin}/login-page`, 'www-authenticate': challenge });
  const { code, stderr } = await user.run('login');
  assert.equal(code, 0, stderr);
});
