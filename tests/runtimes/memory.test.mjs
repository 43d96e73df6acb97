import { build } from 'esbuild';
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { at, finish, serve, tool } from '../support/basics.mjs';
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

test('a message of 20 MB of line breaks fits in a heap of 100 MB', async (t) => {
  const script = `
    import { connectPort } from ${JSON.stringify(pathToFileURL(at('pkg', 'node.js')))};
    const { port1, port2 } = new MessageChannel();
    const fetch = async () => Response.json({ jsonrpc: '2.0', id: 1, result: {} });
    const connection = await connectPort(port1, { url: 'https://server.invalid/', fetch });
    port2.postMessage('{"jsonrpc":"2.0","id":1,' + '\\n'.repeat(20e6) + '"method":"ping"}');
    port2.once('message', (answer) => (console.log(answer), connection.close()));`;
  const flags = ['--max-old-space-size=100', '--input-type=module', '--eval', script];
  const { code, stdout, stderr } = await finish(t, tool('node'), flags);
  assert.deepEqual([code, stderr], [0, '']);
  assert.deepEqual(JSON.parse(stdout).result, {});
});

test('--debug passes an answer of 15 MB of empty objects in a heap of 100 MB', async (t) => {
  const answer = `{"jsonrpc":"2.0","id":1,"result":{"rows":[${'{},'.repeat(5e6)}{}]}}`;
  const { origin } = await serve(t, (_, response) =>
    response.writeHead(200, { 'content-type': 'application/json' }).end(answer),
  );
  const flags = ['--max-old-space-size=100', at('pkg', 'cli.cjs'), origin, '--no-oauth', '--debug'];
  const input = '{"jsonrpc":"2.0","id":1,"method":"ping"}\n';
  const running = promisify(execFile)(tool('node'), flags, { maxBuffer: Infinity });
  running.child.stdin.end(input);
  const { stdout, stderr } = await running;
  assert.ok(stdout === `${answer}\n`, stdout.slice(0, 200));
  assert.ok(stderr.includes(`<- a message of ${answer.length} characters`), stderr);
});
