import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { SseServer } from '../acceptance/faults/lib/sse-server.mjs';
import { at, freePort, serve } from '../support/basics.mjs';
import { runToEnd, scripted } from '../support/command.mjs';
import { ERAS, startServer, TOOL_NAMES } from '../support/sdk.mjs';
import { script, SERVER } from './scene.mjs';

const STEPS = ['connection', 'transport', 'protocol', 'auth', 'tools', 'prompts', 'resources'];
const FORGERIES = ['no token', 'expired token', 'wrong audience', 'wrong issuer', 'foreign key', 'alg: none'];
const refuses = (name) => `refuses ${name}`;

async function check(t, ...args) {
  const { code, stdout } = await runToEnd(t, ['check', '--json', ...args]);
  const { ok, steps } = JSON.parse(stdout);
  assert.equal(code, ok ? 0 : 1);
  const failed = steps.filter((step) => !step.ok);
  assert.equal(ok, failed.length === 0);
  return { ok, failed, steps: Object.fromEntries(steps.map((step) => [step.name, step])) };
}

async function assertFails(checking, name, advice) {
  const { failed } = await checking;
  assert.equal(failed[0]?.name, name);
  assert.match(failed[0].detail, advice);
}

describe('check with a command', { concurrency: 2 }, () => {
  test('passes a correct server, a line for each step', async (t) => {
    const { code, stdout } = await runToEnd(t, ['check', '--', ...SERVER]);
    const rows = stdout
      .trimEnd()
      .split('\n')
      .map((line) => line.split(/ {2,}/));
    const expected = [...STEPS, ...FORGERIES.map(refuses)].map((name) => ['ok', name]);
    assert.deepEqual(
      rows.map((row) => row.slice(0, 2)),
      expected,
    );
    assert.match(stdout, /tools +2 \(\d+ ms\)/);
    assert.equal(code, 0);
  });

  const omissions = {
    audience: ['wrong audience'],
    issuer: ['wrong issuer'],
    expiry: ['expired token'],
    signature: ['foreign key', 'alg: none'],
    algorithm: ['alg: none'],
    everything: FORGERIES,
  };
  for (const [skipped, letIn] of Object.entries(omissions)) {
    test(`names what gets in when a server skips ${skipped}`, async (t) => {
      const { failed } = await check(t, '--', ...SERVER, '--skip', skipped);
      assert.deepEqual(
        failed.map(({ name }) => name),
        letIn.map(refuses),
      );
      for (const { detail } of failed) assert.match(detail, /^The server let it in\. (Check|Verify|Require)/);
      assert.equal(failed[0].detail.includes('--no-auth-checks'), skipped === 'everything');
    });
  }

  const TWO_ERAS = [process.execPath, at('tests', 'headless', 'two-era-server.mjs')];
  const DOORS = { handshake: 'Streamable HTTP with initialize', modern: '2026-07-28', sse: 'HTTP+SSE at /sse' };
  for (const [open, name] of Object.entries(DOORS)) {
    test(`fails a server that is open over ${name} alone`, async (t) => {
      const { failed } = await check(t, '--', ...TWO_ERAS, open);
      assert.deepEqual(
        failed.map((step) => [step.name, step.detail.split('. ')[0]]),
        FORGERIES.map((forgery) => [refuses(forgery), `The server let it in over ${name}`]),
      );
    });
  }

  test('names each way in that refused, and says when the policy hides every tool', async (t) => {
    const { ok, steps } = await check(t, '--read-only', '--', ...TWO_ERAS);
    const refusals = Object.values(DOORS).map((name) => `HTTP 401 over ${name}`);
    assert.deepEqual([ok, steps['refuses no token'].detail], [true, refusals.join('; ')]);
    assert.deepEqual(
      [steps.tools.count, steps.tools.detail],
      [0, 'The tool policy hides every tool: the server has 1.'],
    );
  });

  test('passes an open server with --no-auth-checks', async (t) => {
    const { ok, steps } = await check(t, '--no-auth-checks', '--', ...SERVER, '--skip', 'everything');
    assert.deepEqual([ok, Object.keys(steps)], [true, STEPS]);
  });

  test('takes another status as a refusal only while a good token still gets in', async (t) => {
    const { ok, steps } = await check(t, '--', ...SERVER, '--refusal', '500');
    assert.deepEqual([ok, steps['refuses no token'].detail], [true, 'HTTP 500, though clients expect HTTP 401']);
    const limited = check(t, '--', ...SERVER, '--touchy', '--skip', 'expiry');
    await assertFails(limited, 'refuses expired token', /no verdict/);
  });

  test('says what to do about a wrong path, a distrusted issuer and an exit', async (t) => {
    await assertFails(check(t, '--', ...SERVER, '--path', '/rpc'), 'transport', /404.*--path/s);
    await assertFails(check(t, '--env', 'OAUTH_ISSUER=urn:other', '--', ...SERVER), 'auth', /401.*OAUTH_ISSUER/s);
    await assertFails(
      check(t, '--', ...script('console.log(`no database`); process.exitCode = 4')),
      'server',
      /status 4[^]*no database/,
    );
  });
});

describe('check with a URL', { concurrency: 2 }, () => {
  for (const era of ERAS) {
    test(`reports on a server of the ${era} era`, async (t) => {
      const { ok, steps } = await check(t, (await startServer(t, era)).url);
      assert.deepEqual([ok, Object.keys(steps)], [true, STEPS]);
      assert.equal(steps.transport.detail, 'Streamable HTTP');
      assert.equal(steps.protocol.detail, `${era === 'modern' ? '2026-07-28' : '2025-11-25'}, sdk-server 1.0.0`);
      assert.deepEqual([steps.tools.count, steps.prompts.count, steps.resources.count], [TOOL_NAMES.length, 0, 1]);
      assert.equal(typeof steps.connection.ms, 'number');
    });
  }

  test('finds HTTP+SSE', async (t) => {
    const { ok, steps } = await check(t, (await scripted(t, {}, SseServer)).url);
    assert.deepEqual([ok, steps.transport.detail], [true, 'HTTP+SSE']);
  });

  test('fails at the connection when nothing listens', async (t) => {
    await assertFails(check(t, `http://127.0.0.1:${await freePort()}/mcp`), 'connection', /server is running/);
  });

  test('names the step that fails, and what to do', async (t) => {
    const answering = async (status, type = 'text/plain') =>
      (await serve(t, (_, response) => response.writeHead(status, { 'content-type': type }).end('<p>Hello'))).origin;
    await assertFails(check(t, await answering(404)), 'transport', /404.*Check the URL/);
    await assertFails(check(t, await answering(401), '--no-oauth'), 'auth', /401.*Authorization header/);
    await assertFails(check(t, await answering(200, 'text/html')), 'transport', /URL/);
    for (const [method, step] of [
      ['initialize', 'protocol'],
      ['tools/list', 'tools'],
    ]) {
      const intercept = (x) => x.method === method && (x.json(x.failure(-32603, 'no database')), true);
      await assertFails(check(t, (await scripted(t, { intercept })).url), step, /no database.*log/);
    }
  });
});
