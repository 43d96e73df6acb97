// Projects that bundle or type-check the packed tarball.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { INITIALIZE, lines } from '../runtimes/suite/messages.mjs';
import { at, finish, freePort, start, tool, until } from '../support/basics.mjs';
import { launchChromium } from '../support/chromium.mjs';
import { serveFolder } from '../support/site.mjs';
import { projectWithPackage } from '../support/tarball.mjs';
import { assertRelays, RELAY, startServer } from './installed.mjs';
import { snippets } from './manual.mjs';

const SDKS = ['@modelcontextprotocol/client', '@modelcontextprotocol/sdk'];
const cwd = projectWithPackage(test, ...SDKS, '@types/node', '@types/ws');
cpSync(at('tests', 'packaging', 'consumer'), cwd, { recursive: true });
writeFileSync(join(cwd, 'relay.js'), RELAY);
const browser = await launchChromium(test);
const ESBUILD = at('node_modules', '.bin', 'esbuild');
const WITH_WASM = ['gangway=mcp-gangway/gangway.wasm', '--loader:.wasm=copy'];
const HANDSHAKE = /"protocolVersion":"2025-11-25"/;

async function run(t, program, ...args) {
  const { code, stdout, stderr } = await finish(t, program, args, { cwd });
  assert.equal(code, 0, stdout + stderr);
}

async function shownAt(t, origin) {
  const { url } = await startServer(t, 'scripted');
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(`${origin}/?${new URLSearchParams({ url, input: lines(INITIALIZE) })}`);
  return page.locator('output').textContent({ timeout: 90_000 });
}

async function esbuildSite(t, folder, ...args) {
  await run(t, ESBUILD, ...args);
  cpSync(join(cwd, 'index.html'), join(cwd, folder, 'index.html'));
  return serveFolder(t, join(cwd, folder));
}

test('Vite builds a page that works, with no configuration', async (t) => {
  await run(t, tool('vite'), 'build');
  assert.match(await shownAt(t, (await serveFolder(t, join(cwd, 'dist'))).origin), HANDSHAKE);
});

test("Vite's development server serves a page that works", async (t) => {
  const port = await freePort();
  const vite = start(t, tool('vite'), ['--host=127.0.0.1', `--port=${port}`], { cwd });
  await until(() => vite.stdout.includes('Local'), 'Vite');
  assert.match(await shownAt(t, `http://127.0.0.1:${port}`), HANDSHAKE);
});

test("the manual's esbuild command builds a page that works", async (t) => {
  const [, ...args] = snippets('sh')[0].code.trim().split(' ');
  assert.match(await shownAt(t, (await esbuildSite(t, 'site', ...args)).origin), HANDSHAKE);
});

test('a bundle that has left the module behind says so', async (t) => {
  const { origin } = await esbuildSite(t, 'incomplete', 'page.js', '--bundle', '--format=esm', '--outdir=incomplete');
  assert.match(await shownAt(t, origin), /^GangwayError: gangway\.wasm could not be loaded .*beside the bundle/);
});

test('esbuild builds a Node program that works', async (t) => {
  await run(
    t,
    ESBUILD,
    'relay=relay.js',
    ...WITH_WASM,
    '--bundle',
    '--platform=node',
    '--format=esm',
    '--outdir=program',
  );
  await assertRelays(t, cwd, process.execPath, join('program', 'relay.js'));
});

test('a browser loads it without a bundler, and it has not grown', async (t) => {
  const imports = { 'mcp-gangway': '/node_modules/mcp-gangway/pkg/browser.js' };
  const page = `<script type="importmap">${JSON.stringify({ imports })}</script><script type="module" src="/page.js"></script>`;
  mkdirSync(join(cwd, 'plain'));
  writeFileSync(join(cwd, 'plain', 'index.html'), page);
  const { origin, served } = await serveFolder(t, cwd);
  assert.match(await shownAt(t, `${origin}/plain`), HANDSHAKE);
  const ours = [...served].filter((path) => path.includes('node_modules'));
  const bytes = ours.reduce((sum, path) => sum + gzipSync(readFileSync(path), { level: 9 }).length, 0);
  t.diagnostic(`${bytes} bytes in ${ours.length} files`);
  // The aim is 700 KiB. See "Size" in docs/architecture.md.
  assert.ok(ours.length > 0 && bytes <= 820 * 1024, `It loads ${bytes} bytes`);
});

const STRICTEST = ['--strict', '--exactOptionalPropertyTypes', '--noUncheckedIndexedAccess', '--noEmit'];
const TYPED = {
  'for Node': ['typed.ts', '--module', 'nodenext', '--lib', 'es2023', '--types', 'node'],
  'with the SDKs': ['typed-sdk.ts', 'typed.ts', '--module', 'nodenext', '--lib', 'es2023,dom', '--types', 'node'],
  'for a page': ['typed-page.ts', '--module', 'preserve', '--lib', 'es2023,dom'],
};
for (const [name, args] of Object.entries(TYPED))
  test(`strict TypeScript compiles ${name}`, (t) => run(t, at('node_modules', '.bin', 'tsc'), ...STRICTEST, ...args));
