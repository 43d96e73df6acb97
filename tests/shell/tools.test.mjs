import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { fileWith, runToEnd } from '../support/command.mjs';
import { ERAS, startServer, TOOL_NAMES } from '../support/sdk.mjs';
import { fixedServer } from './scene.mjs';

const ADD = {
  name: 'add',
  description: 'Adds\n  two numbers.\n\nArgs: a, b',
  annotations: { readOnlyHint: true },
  inputSchema: {
    type: 'object',
    properties: { b: { type: 'number' }, a: { type: 'integer', default: 1 }, unit: { $ref: '#/$defs/unit' } },
    required: ['b'],
    $defs: { unit: { type: 'string', enum: ['m', 'ft'] } },
  },
};
const TAG = {
  name: 'tag',
  description: 'Rings \x07 and \x1b[2J clears \x9b',
  inputSchema: { properties: { tags: { anyOf: [{ type: 'array', items: { type: 'string' } }, { type: 'null' }] } } },
};
const BIG = '{"name":"big","inputSchema":{"maximum":12345678901234567890,"minimum":1.0}}';

describe('tools', { concurrency: 2 }, () => {
  for (const era of ERAS) {
    test(`lists a ${era} server`, async (t) => {
      const { code, stdout } = await runToEnd(t, ['tools', (await startServer(t, era)).url, '--json']);
      assert.deepEqual([code, JSON.parse(stdout).map(({ name }) => name)], [0, TOOL_NAMES.toSorted()]);
    });
  }

  test('shows signatures from every page, and no control codes', async (t) => {
    const { stdout } = await runToEnd(t, ['tools', (await fixedServer(t, [TAG, ADD])).url]);
    assert.deepEqual(stdout.split('\n'), [
      'add(b: number, a?: integer = 1, unit?: "m" | "ft")  [read-only]',
      '    Adds two numbers.',
      'tag(tags?: string[] | null)',
      '    Rings \\u0007 and \\u001b[2J clears \\u009b',
      '',
    ]);
  });

  test('prints the same JSON whatever order the server has, with numbers as they came', async (t) => {
    const server = await fixedServer(t, [TAG, BIG, ADD]);
    const first = await runToEnd(t, ['tools', server.url, '--json']);
    server.tools = [Object.fromEntries(Object.entries(ADD).toReversed()), TAG, BIG];
    assert.equal((await runToEnd(t, ['tools', server.url, '--json'])).stdout, first.stdout);
    assert.deepEqual(JSON.parse(first.stdout), [ADD, JSON.parse(BIG), TAG]);
    assert.match(first.stdout, /"maximum": 12345678901234567890,/);
    assert.ok(!first.stdout.includes('\x9b'));
  });

  test('compares with a saved list, however it was saved', async (t) => {
    const server = await fixedServer(t, [ADD, BIG, TAG]);
    const { stdout: saved } = await runToEnd(t, ['tools', server.url, '--json']);
    const file = fileWith(t, `\ufeff${saved.replaceAll('\n', '\r\n').replace('1.0', '1')}`);
    const same = await runToEnd(t, ['tools', server.url, '--expect', file]);
    assert.deepEqual([same.code, same.stdout], [0, 'The tools are as expected (3).\n']);

    const { annotations: _, ...changed } = { ...ADD, title: 'Add' };
    server.tools = [changed, BIG.replace('890,', '891,'), { name: 'new', inputSchema: {} }];
    const { code, stdout } = await runToEnd(t, ['tools', server.url, '--expect', file]);
    assert.deepEqual(stdout.trimEnd().split('\n'), [
      'changed  add',
      '    - annotations: {"readOnlyHint": true}',
      '    + title: "Add"',
      'changed  big',
      '    ~ inputSchema.maximum: 12345678901234567890 -> 12345678901234567891',
      'removed  tag(tags?: string[] | null)',
      'added    new()',
    ]);
    assert.equal(code, 1);
  });

  test('refuses a saved list that is none', async (t) => {
    const { url } = await fixedServer(t, [ADD]);
    for (const [content, reason] of [
      ['', /not valid JSON/],
      ['{"add":{}}', /not an array of tools/],
      [Buffer.from('\ufeff[]', 'utf16le'), /not UTF-8/],
    ]) {
      const { code, stderr } = await runToEnd(t, ['tools', url, '--expect', fileWith(t, content)]);
      assert.equal(code, 2);
      assert.match(stderr, reason);
    }
  });

  test('says when the policy hides every tool', async (t) => {
    const { url } = await fixedServer(t, [TAG, BIG]);
    const { stdout, stderr } = await runToEnd(t, ['tools', url, '--read-only']);
    assert.deepEqual([stdout, stderr], ['', 'The tool policy hides every tool: the server has 2.\n']);
  });
});
