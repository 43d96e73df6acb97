// Runs the snippets of docs/embedding.md with the packed tarball.
import { build } from 'esbuild';
import assert from 'node:assert/strict';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { USER_COOKIE } from '../acceptance/faults/lib/browser.mjs';
import { at, finish, NODE_20, scratch, start, tool, until } from '../support/basics.mjs';
import { launchChromium } from '../support/chromium.mjs';
import { serveFolder } from '../support/site.mjs';
import { projectWithPackage } from '../support/tarball.mjs';
import { startServer } from './installed.mjs';
import { MANUAL, snippets } from './manual.mjs';

const project = projectWithPackage(test, '@modelcontextprotocol/client', 'jose');
const script = join(project, 'snippet.js');
const writeScript = (code, { url }) => writeFileSync(script, `const url = '${url}';\n${code}`);
const stepsOf = ({ authority }) => authority.log.map(({ step }) => step).filter((step) => step && step !== 'metadata');
const ONE_SIGN_IN = ['register', 'authorize', 'token'];

for (const { heading, code } of snippets('js')) {
  test(`"${heading}" prints what it says`, async (t) => {
    writeScript(code, await startServer(t, 'official'));
    const { code: status, stdout, stderr } = await finish(t, NODE_20, [script]);
    assert.deepEqual([status, stderr], [0, '']);
    const promised = code.match(/(?<=\/\/ → ).*/g);
    assert.deepEqual(stdout.split('\n').slice(0, promised.length), promised);
  });
}

const DENO_FLAGS = ['net', 'env', 'read', 'write', 'sys'].map((name) => `--allow-${name}`);
const COMMANDS = { Node: [NODE_20], Bun: [tool('bun'), '--no-install'], Deno: [tool('deno'), 'run', ...DENO_FLAGS] };
for (const [runtime, [program, ...flags]] of Object.entries(COMMANDS)) {
  test(`a program on ${runtime} signs in once`, async (t) => {
    const [server, cwd] = [await startServer(t, 'oauth'), scratch(t)];
    writeScript(snippets('js sign-in')[0].code, server);
    const first = start(t, program, [...flags, script], { cwd });
    const said = await until(() => first.stderr.includes('\n') && first.stderr, 'the prompt');
    assert.match(said, /^To sign in/);
    const page = await fetch(/http\S+/.exec(said)[0], { headers: { cookie: USER_COOKIE } });
    assert.match(await page.text(), /You are signed in/);
    assert.equal(await first.ended, 0, first.stderr);
    assert.deepEqual(await finish(t, program, [...flags, script], { cwd }), { code: 0, stdout: '', stderr: '' });
    assert.deepEqual(stepsOf(server), ONE_SIGN_IN);
  });
}

const browser = await launchChromium(test);
for (const way of ['popup', 'redirect']) {
  test(`a page signs in by ${way}, and keeps its tokens for the tab`, async (t) => {
    const [server, site] = [await startServer(t, 'oauth'), scratch(t)];
    writeScript(snippets(`js ${way}`)[0].code, server);
    await build({ entryPoints: [script], bundle: true, format: 'esm', outdir: site });
    cpSync(at('pkg', 'gangway.wasm'), join(site, 'gangway.wasm'));
    writeFileSync(join(site, 'index.html'), '<script type="module" src="snippet.js"></script><button>Connect</button>');
    const page = await browser.newPage();
    t.after(() => page.close());
    const [name, value] = USER_COOKIE.split('=');
    await page.context().addCookies([{ name, value, url: server.authority.origin }]);

    const { origin } = await serveFolder(t, site);
    for (let visit = 0; visit < 2; visit++) {
      await page.goto(origin);
      if (way === 'popup')
        await page.waitForFunction('document.querySelector("button").onclick').then(() => page.click('button'));
      await page.waitForFunction('document.title === "Connected"');
    }
    assert.deepEqual(stepsOf(server), ONE_SIGN_IN);
    assert.deepEqual(await page.evaluate('[sessionStorage.length > 0, localStorage.length]'), [true, 0]);
  });
}

test('every option is in the manual', () => {
  const types = readFileSync(at('pkg-template', 'core', 'types.ts'), 'utf8');
  const options = types
    .match(/interface (Bridge|OAuth)Options \{[^]*?^\}/gm)
    .join()
    .match(/(?<=^ {2})\w+(?=\??:)/gm);
  assert.deepEqual(
    options.filter((name) => !MANUAL.includes(`\`${name}\``)),
    [],
  );
});
