// Builds pkg/: compiles the core to wasm, and bundles each host with it.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mendGlobalInstall } from './global-install.mjs';
import { writeNotices } from './notices.mjs';
import { at, capture, install, run } from './tools.mjs';
import { sharedUndici, undiciBundle } from './undici.mjs';

const TARGET = 'wasm32-unknown-unknown';
const generated = at('pkg-template', 'generated');

function compileCore() {
  if (!existsSync(capture('rustc', ['--print', 'target-libdir', '--target', TARGET]).trim()))
    run('rustup', ['target', 'add', TARGET]);
  run('cargo', ['build', '--locked', '--release', '--target', TARGET]);
  const { target_directory: folder } = JSON.parse(capture('cargo', ['metadata', '--no-deps', '--format-version=1']));
  const [compiled, bound] = [join(folder, TARGET, 'release', 'mcp_gangway.wasm'), join(generated, 'gangway_bg.wasm')];
  if (existsSync(bound) && statSync(bound).mtimeMs > statSync(compiled).mtimeMs) return bound;
  run('cargo', ['run', '--locked', '--package', 'xtask', '--', compiled, generated]);
  return bound;
}

async function bundle() {
  const { build } = await import('esbuild');
  const common = {
    absWorkingDir: at(),
    bundle: true,
    metafile: true,
    minify: true,
    target: 'es2022',
    format: 'esm',
    external: ['./gangway.wasm'],
  };
  const system = {
    platform: 'node',
    banner: {
      js: "import { createRequire as __createRequire } from 'node:module';const require = __createRequire(import.meta.url);",
    },
    plugins: [sharedUndici],
  };
  const host = (name, entry = 'core/api.ts') => ({
    entryPoints: [`pkg-template/${entry}`],
    alias: { '#platform': `./pkg-template/hosts/${name}/platform.ts` },
  });
  const bundles = {
    'browser.js': host('browser'),
    'deno.js': host('deno'),
    'workerd.js': host('workerd'),
    'worker.js': host('workerd', 'hosts/workerd/worker.ts'),
    'bun.js': { ...host('bun'), ...system },
    'node.js': { ...host('node'), ...system },
    'system.js': { ...host('node', 'system/index.ts'), ...system },
    // CommonJS starts sooner, because Node's loader for ES modules is not needed.
    'cli.cjs': {
      ...host('node', 'cli/main.ts'),
      ...system,
      format: 'cjs',
      supported: { 'dynamic-import': false },
      define: { 'import.meta.url': '__url' },
      banner: {
        js: "#!/usr/bin/env node\n'use strict';const __url = require('node:url').pathToFileURL(__filename).href;",
      },
    },
  };
  const results = await Promise.all(
    Object.entries(bundles).map(([name, own]) => build({ ...common, ...own, outfile: at('pkg', name) })),
  );
  results.push(await build({ ...common, ...undiciBundle() }));
  // Neither TypeScript nor esbuild passes this syntax through.
  edit(at('pkg', 'deno.js'), (text) => text.replace(/import ([\w$]+ from"\.\/gangway\.wasm")/, 'import source $1'));
  return results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
}

const edit = (path, change) => writeFileSync(path, change(readFileSync(path, 'utf8')));

function emitTypes() {
  rmSync(at('target', 'types'), { recursive: true, force: true });
  run(process.execPath, [at('node_modules', 'typescript', 'bin', 'tsc')]);
  const isInternal = (path) => /[\\/](cli|generated)$/.test(path);
  cpSync(at('target', 'types', 'pkg-template'), at('pkg', 'types'), {
    recursive: true,
    filter: (path) => !isInternal(path),
  });
  for (const name of readdirSync(at('pkg', 'types'), { recursive: true })) {
    if (name.endsWith('.d.ts')) edit(at('pkg', 'types', name), (text) => text.replaceAll(/\.ts(?=['"])/g, '.js'));
  }
}

install('.', ['--ignore-scripts']);
const module = compileCore();
rmSync(at('pkg'), { recursive: true, force: true });
mkdirSync(at('pkg'));
cpSync(module, at('pkg', 'gangway.wasm'));
writeNotices(await bundle(), TARGET);
emitTypes();
mendGlobalInstall();
