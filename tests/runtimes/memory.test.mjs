import { build } from 'esbuild';
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { at, finish, tool } from '../support/basics.mjs';
import { projectWithPackage } from '../support/tarball.mjs';
import { KINDS } from './servers.mjs';

/** Compiled code still grows a little. A leak of 100 bytes a bridge would exceed this. */
const HEAP_SLACK = 900_000;

test('after 10,000 bridges, memory is where it was after 1,000', async (t) => {
  const servers = await Promise.all([KINDS.scripted(), KINDS.modern()]);
  t.after(() => servers.forEach((server) => server.destroy()));
  const outfile = join(projectWithPackage(t), 'churn.js');
  const entryPoints = [at('tests', 'runtimes', 'launchers', 'churn.mjs')];
  await build({ entryPoints, outfile, bundle: true, format: 'esm', external: ['mcp-gangway'] });

  const urls = servers.map(({ url }) => url);
  const { code, stdout, stderr } = await finish(t, tool('node'), ['--expose-gc', outfile, ...urls]);
  assert.deepEqual([code, stderr], [0, '']);
  t.diagnostic(stdout);
  const [early, late] = JSON.parse(stdout);
  assert.equal(late.wasm, early.wasm);
  assert.ok(late.heap < early.heap + HEAP_SLACK, `The heap grew by ${late.heap - early.heap} bytes`);
  assert.deepEqual(
    late.resources.filter((kind) => kind !== 'PipeWrap'),
    [],
  );
  assert.equal(servers[0].sessions.size, 0);
});
