import assert from 'node:assert/strict';
import { delimiter, dirname } from 'node:path';
import { test } from 'node:test';
import { capture } from '../../scripts/tools.mjs';
import { fileWith } from '../support/command.mjs';
import { onWindows } from '../support/windows.mjs';

test("the build's scripts run a tool through npm's .cmd shim", onWindows, (t) => {
  const tool = fileWith(t, 'console.log(JSON.stringify(process.argv.slice(2)))', 'tool.cjs');
  const shim = fileWith(t, `@"${process.execPath}" "${tool}" %*\r\n`, 'some-tool.cmd');
  const env = { ...process.env, PATH: [dirname(shim), process.env.PATH].join(delimiter) };
  const words = ['a b', '**/*.{ts,js}', 'x&y'];
  assert.deepEqual(JSON.parse(capture('some-tool', words, { env })), words);
});
