import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { test } from 'node:test';
import { CLI, scratch } from '../support/basics.mjs';
import { runToEnd } from '../support/command.mjs';
import { blocksOf, page } from '../support/manual.mjs';

test('the CI recipe passes a good server, and fails one that changes a tool or ignores a scope', async (t) => {
  const [saving, asserting] = blocksOf(page('headless').split('### Assertions in CI')[1], 'bash');
  const project = scratch(t);
  writeFileSync(join(project, 'server.js'), `import(${JSON.stringify(import.meta.resolve('./notes-server.mjs'))});`);
  writeFileSync(join(project, 'mcp-gangway'), `#!/bin/sh\nexec node "${CLI}" "$@"\n`, { mode: 0o755 });
  const PATH = [project, process.env.PATH].join(delimiter);
  const run = (script, FLAW = '') =>
    runToEnd(t, [script], { command: ['sh', '-c'], cwd: project, env: { PATH, FLAW } });

  assert.equal((await run(saving)).code, 0);
  const good = await run(asserting);
  assert.deepEqual([good.code, good.stdout], [0, 'The tools are as expected (1).\nalice added hello\n'], good.stderr);
  assert.match(good.stderr, /bob may only read/);

  const [changed, open] = await Promise.all([run(asserting, 'schema'), run(asserting, 'scope')]);
  assert.deepEqual([changed.code, changed.stdout], [1, 'changed  add_note\n    - inputSchema.required: ["text"]\n']);
  assert.deepEqual([open.code, open.stdout.endsWith('bob added hello\n')], [1, true]);
});
