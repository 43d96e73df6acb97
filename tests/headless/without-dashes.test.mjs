// PowerShell swallows the first `--` on its way to npm's shim.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { launch, runToEnd } from '../support/command.mjs';
import { seenIn, SERVER } from './scene.mjs';

test("run takes a command without --, and leaves the command's flags and dashes to it", async (t) => {
  const own = ['--port', '{port}', '--', '--debug'];
  const client = launch(t, ['run', '--scope', 'a', ...SERVER, ...own]);
  await client.handshake();
  const { claims, words, env } = seenIn(await client.result(client.call('whoami')));
  assert.deepEqual([claims.scope, words], ['a', own.with(1, env.PORT)]);
});

test('check tells a command without -- from a URL, even a mistyped one', async (t) => {
  assert.match((await runToEnd(t, ['check', 'node', SERVER[1]])).stdout, /ok +refuses no token/);
  assert.match((await runToEnd(t, ['check', 'absent.exe'])).stdout, /FAIL +server/);
  for (const url of ['example.test/mcp', 'localhost:3000', 'example.test'])
    assert.match((await runToEnd(t, ['check', url])).stderr, /Invalid url/, url);
});
