import assert from 'node:assert/strict';
import { test } from 'node:test';
import { NODE_20, CLI, until } from '../support/basics.mjs';
import { COMMAND, connected } from '../support/command.mjs';

const hasPing = ({ server }) => server.log.some((x) => x.method === 'ping');

// This takes the flag's real half minute, so every case shares the one wait.
test('--keep-alive alone pings, and nothing pings without it', async (t) => {
  const plain = await connected(t);
  const kept = await Promise.all(
    [COMMAND, [NODE_20, CLI]].map((command) => connected(t, ['--keep-alive'], { command })),
  );
  await until(() => kept.every(hasPing), 'a ping', 120_000);
  assert.ok(!hasPing(plain));
});
