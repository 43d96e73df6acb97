import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { scratch } from '../support/basics.mjs';
import { connected, ending, fileWith, runToEnd } from '../support/command.mjs';
import { IS_WINDOWS, onPosix } from '../support/windows.mjs';

const SECRET = 'k3y-0123456789abcdef';
const script = { tools: { failing: (x) => x.send(500, `no database for ${SECRET}\n2020 forged \x1b[31m`) } };

/** Makes a good call and a bad one. Resolves to the path of the usual log. */
async function used(t, flags, calls = ['echo', 'failing']) {
  const env = { MCP_GANGWAY_CONFIG_DIR: join(scratch(t), 'state') };
  const { client } = await connected(t, ['--header', `X-Key: ${SECRET}`, ...flags], { script, env });
  for (const name of calls) await client.answer(client.call(name, { word: 'argument' }));
  client.closeStdin();
  assert.equal(await ending(client), 'code 0');
  return { path: join(env.MCP_GANGWAY_CONFIG_DIR, 'mcp-gangway.log'), stderr: client.bridge.stderr };
}

describe('the log', { concurrency: 2 }, () => {
  test('keeps a failure as one private, redacted line, even with --silent', async (t) => {
    const { path, stderr } = await used(t, ['--silent']);
    assert.match(
      readFileSync(path, 'utf8'),
      /^\d{4}\S+Z \[\d+\] \w+ 127\.0\.0\.1:\d+: .*500.*for \[redacted\]\P{Cc}*\n$/u,
    );
    assert.equal(stderr, '');
    if (!IS_WINDOWS)
      assert.deepEqual([statSync(path).mode & 0o777, statSync(join(path, '..')).mode & 0o777], [0o600, 0o700]);
  });

  test('is not made while all is well, nor with --store memory', async (t) => {
    assert.ok(!existsSync((await used(t, [], ['echo'])).path));
    assert.ok(!existsSync((await used(t, ['--store', 'memory'])).path));
  });

  test('takes --debug, without arguments or secrets', async (t) => {
    const text = readFileSync((await used(t, ['--debug'])).path, 'utf8');
    assert.match(text, /debug .*tools\/call[^]*debug .*POST .*: 200 in/);
    assert.doesNotMatch(text, new RegExp(`argument|${SECRET}`));
  });

  test('keeps a mistake in the flags', async (t) => {
    const env = { MCP_GANGWAY_CONFIG_DIR: scratch(t) };
    await runToEnd(t, ['https://mcp.example/mcp', '--heder'], { env });
    assert.match(
      readFileSync(join(env.MCP_GANGWAY_CONFIG_DIR, 'mcp-gangway.log'), 'utf8'),
      /error Unknown flag --heder/,
    );
  });

  test('is moved by --log-file, and a full one takes the place of the one before', async (t) => {
    const full = 'x'.repeat(512 * 1024);
    const named = fileWith(t, full);
    writeFileSync(`${named}.1`, 'oldest');
    assert.ok(!existsSync((await used(t, ['--log-file', named])).path));
    assert.match(readFileSync(named, 'utf8'), /^\d{4}.*no database/);
    assert.equal(readFileSync(`${named}.1`, 'utf8'), full);
  });

  test('that cannot be written stops nothing, and is mentioned once', async (t) => {
    const { stderr } = await used(t, ['--log-file', join(fileWith(t, ''), 'log')], ['failing', 'failing', 'echo']);
    assert.equal(stderr.match(/The log cannot be written/g).length, 1);
  });

  test('that is a pipe without a reader stops nothing', onPosix, async (t) => {
    const pipe = join(scratch(t), 'pipe');
    execFileSync('mkfifo', [pipe]);
    assert.match((await used(t, ['--log-file', pipe])).stderr, /The log cannot be written/);
  });
});
