// Runs the examples with the packed tarball, against the example server.
import assert from 'node:assert/strict';
import { cpSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { install } from '../../scripts/tools.mjs';
import { at, finish, freePort, NODE_20, scratch, start, tool, until } from '../support/basics.mjs';
import { launchChromium } from '../support/chromium.mjs';
import { projectWithPackage } from '../support/tarball.mjs';
import { INITIALIZE, INITIALIZED, lines, parseLines, request } from '../runtimes/suite/messages.mjs';

install('examples');
// The copy finds the tarball in the folder above it, and all else among the examples' own dependencies.
const cwd = join(projectWithPackage(test), 'examples');
cpSync(at('examples'), cwd, { recursive: true, filter: (path) => basename(path) !== 'node_modules' });
symlinkSync(at('examples', 'node_modules'), join(cwd, 'node_modules'));

async function startServer(t, script) {
  const running = start(t, NODE_20, [script], { cwd, env: { PORT: await freePort() } });
  return until(() => running.stdout.match(/http:\S+/)?.[0], script);
}

test('the Node example lists the tools', async (t) => {
  const options = { cwd, env: { MCP_GANGWAY_CONFIG_DIR: scratch(t) } };
  const { code, stdout, stderr } = await finish(t, NODE_20, ['node.mjs', await startServer(t, 'server.mjs')], options);
  assert.deepEqual([code, stderr], [0, '']);
  assert.match(stdout, /^plan_voyage Works out/m);
});

test('the Deno example relays stdio with --allow-net alone', async (t) => {
  const args = ['run', '--allow-net', 'deno.ts', await startServer(t, 'server.mjs')];
  const input = lines(INITIALIZE, INITIALIZED, request(1, 'tools/list'));
  const { code, stdout, stderr } = await finish(t, tool('deno'), args, { cwd, input });
  assert.deepEqual([code, stderr], [0, '']);
  assert.ok(parseLines(stdout)[1].result.tools.some(({ name }) => name === 'plan_voyage'));
});

test('the browser example lists the tools', async (t) => {
  const page = await (await launchChromium(t)).newPage();
  await page.goto(await startServer(t, 'browser/serve.mjs'));
  assert.match(await page.locator('li').first().textContent(), /^plan_voyage: Works out/);
});
