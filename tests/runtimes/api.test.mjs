// Runs the suite in `suite/` on each runtime, against the packed tarball. GANGWAY_RUNTIME=deno picks one.
import { build } from 'esbuild';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { workerdCommand } from '../../scripts/workerd.mjs';
import { at, finish, freePort, NODE_20, scratch, start, tool, until } from '../support/basics.mjs';
import { launchChromium } from '../support/chromium.mjs';
import { serveFolder } from '../support/site.mjs';
import { projectWithPackage } from '../support/tarball.mjs';
import { startStage } from './stage.mjs';

const chosen = process.env.GANGWAY_RUNTIME;
const pinned = JSON.parse(readFileSync(at('tests', 'package.json'), 'utf8')).devDependencies;
const project = projectWithPackage(test, 'ws');

/** Bundles a launcher with the suite and the SDKs. The package is left for the runtime to resolve. */
async function bundle(name, outdir, options) {
  const entries = [name, 'client-worker', 'bridge-worker'];
  const entryPoints = entries.map((entry) => at('tests', 'runtimes', 'launchers', `${entry}.mjs`));
  await build({ entryPoints, outdir, bundle: true, format: 'esm', external: ['mcp-gangway', 'ws'], ...options });
  return join(outdir, `${name}.js`);
}

/** The process must end by itself, which it does only if no bridge has left a socket, a port or a timer. */
async function inProcess(t, stage, launcher, program, ...flags) {
  const script = await bundle(launcher, join(project, t.name));
  const { code, stdout, stderr } = await finish(t, program, [...flags, script, stage], {
    cwd: project,
    timeout: 300_000,
  });
  return { ...JSON.parse(stdout || '{}'), noise: code === 0 ? stderr : `Ended with ${code}: ${stderr}` };
}

const RUNTIMES = {
  node20: [`Node ${pinned.node20.split('@')[1]}`, (t, stage) => inProcess(t, stage, 'node', NODE_20)],
  node24: [`Node ${pinned.node}`, (t, stage) => inProcess(t, stage, 'node', tool('node'))],
  deno: [`Deno ${pinned.deno}`, (t, stage) => inProcess(t, stage, 'deno', tool('deno'), 'run', '--allow-net')],
  bun: [`Bun ${pinned.bun}`, (t, stage) => inProcess(t, stage, 'bun', tool('bun'), '--no-install')],
  workerd: [
    'Cloudflare-Workers',
    async (t, stage) => {
      const entry = await bundle('workerd', join(project, t.name), { conditions: ['workerd'] });
      const port = await freePort();
      const [program, args] = await workerdCommand(scratch(t), [{ entry, port }]);
      const date = execFileSync(program, ['--version'], { encoding: 'utf8' }).replace(/\D/g, '');
      assert.ok(date.startsWith(pinned.workerd.split('.')[1]), date);
      start(t, program, args);
      const url = `http://127.0.0.1:${port}`;
      await until(() => fetch(url).catch(() => false), 'workerd');
      return (await fetch(url, { method: 'POST', body: stage })).json();
    },
  ],
  chromium: [
    'HeadlessChrome/',
    async (t, stage) => {
      // An import map would not reach the workers.
      const path = '/node_modules/mcp-gangway/pkg/browser.js';
      await bundle('chromium', project, { alias: { 'mcp-gangway': path }, external: [path] });
      writeFileSync(join(project, 'index.html'), '<!doctype html><script type="module" src="chromium.js"></script>');
      const page = await (await launchChromium(t)).newPage();
      let noise = '';
      page.on('pageerror', (error) => (noise += error.stack));
      await page.goto((await serveFolder(t, project)).origin);
      return { ...(await page.evaluate((origin) => globalThis.launch(origin), stage)), noise };
    },
  ],
};

// Much of a run is spent waiting.
test('the public API', { concurrency: 3 }, async (t) => {
  const runs = Object.entries(RUNTIMES).map(([runtime, [expectedVersion, launch]]) =>
    t.test(runtime, { skip: chosen && chosen !== runtime }, async (t) => {
      const stage = await startStage(t);
      const { version, names, noise = '' } = await launch(t, stage.origin);
      for (const [name, { skipped, failure }] of stage.outcomes)
        await t.test(name, { skip: skipped }, () => assert.ifError(failure));
      assert.equal(noise, '');
      assert.deepEqual([...stage.outcomes.keys()], names);
      assert.ok(version.includes(expectedVersion), version);
    }),
  );
  await Promise.all(runs);
});
