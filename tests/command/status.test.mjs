// `status` beyond one account: the list, last failures and near sign-ins.
import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { atStep, protect, signedIn } from '../sign-in/scene.mjs';
import { at, scratch } from '../support/basics.mjs';
import { runToEnd } from '../support/command.mjs';

const status = (t, env, ...args) => runToEnd(t, ['status', ...args], { env });

describe('status', { concurrency: 2 }, () => {
  test('lists each sign-in with its last failure, and the log', async (t) => {
    const { server, authority, user } = await signedIn(t);
    const client = await user.join();
    authority.intercept = atStep('refresh', (x) => x.send(503, 'closed for repairs'));
    authority.grants.expireAccessTokens();
    await client.error(client.call());
    authority.intercept = atStep('token', (x) => authority.sendError(x, 'access_denied'));
    assert.equal((await user.run('login', '--header', 'X-Tenant: b')).code, 1);

    const { code, stdout } = await status(t, user.env);
    assert.match(stdout, new RegExp(`^${server.url}: signed in.*\n  Last failure, \\d{4}.*A refresh failed.*503`, 'm'));
    assert.match(stdout, new RegExp(`^${server.url}: not signed in\n  Last failure, .*access_denied`, 'm'));
    assert.deepEqual([code, authority.credentials.filter(({ value }) => stdout.includes(value))], [0, []]);
    const { signIns, log } = JSON.parse((await status(t, user.env, '--json')).stdout);
    assert.deepEqual([signIns.length, stdout.includes(log)], [2, true]);
    assert.match(readFileSync(log, 'utf8'), /503/);
    assert.match((await user.run('status')).stdout, /^Signed in[^]*Last failure.*503/);

    await user.run('logout', '--header', 'X-Tenant: b');
    assert.doesNotMatch((await status(t, user.env)).stdout, /access_denied/);
  });

  test("keeps the failure of a bridge's first sign-in", async (t) => {
    const { authority, user } = await protect(t);
    authority.intercept = atStep('token', (x) => authority.sendError(x, 'access_denied'));
    await user.refusal();
    assert.match((await user.status()).lastFailure.message, /access_denied/);
  });

  test('shows the near ones, without a key in the path of an old record, and names an unreadable one', async (t) => {
    const env = { MCP_GANGWAY_CONFIG_DIR: scratch(t) };
    assert.match((await status(t, env)).stdout, /^There are no sign-ins/);
    cpSync(at('tests', 'sign-in', 'format-1', 'plain'), env.MCP_GANGWAY_CONFIG_DIR, { recursive: true });
    const path = join(env.MCP_GANGWAY_CONFIG_DIR, readdirSync(env.MCP_GANGWAY_CONFIG_DIR)[0]);
    const server = 'https://mcp.example/k3y-0123456789abcdef/mcp';
    writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), server }));
    writeFileSync(join(env.MCP_GANGWAY_CONFIG_DIR, `${'0'.repeat(32)}.json`), '{"format":2}');

    const line = 'https://mcp.example/[redacted]/mcp: signed in';
    const { stdout } = await status(t, env);
    assert.ok(stdout.includes(line) && /0{32}\.json cannot be read/.test(stdout), stdout);
    for (const url of ['https://mcp.example/sse', 'https://mcp.exmple/mcp']) {
      const near = await status(t, env, url);
      assert.deepEqual([near.code, near.stdout.includes(line)], [1, true]);
    }
    assert.equal((await status(t, env, 'https://other.example/mcp')).stdout, 'Not signed in.\n');
  });
});
