// Writes the JavaScript and the types of pkg/.
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { at, run } from './tools.mjs';

const edit = (path, change) => writeFileSync(path, change(readFileSync(path, 'utf8')));

/** Makes the entry point `host:NAME` a copy of the API that is bound to that host. */
const hosts = {
  name: 'hosts',
  setup(build) {
    const api = at('pkg-template', 'core', 'api.ts');
    build.onResolve({ filter: /^host:/ }, ({ path }) => ({ path: api, suffix: path.replace('host:', '?') }));
    build.onLoad({ filter: /core.api\.ts$/ }, ({ suffix }) => ({
      contents: readFileSync(api, 'utf8').replace("'#platform'", `'../hosts/${suffix.slice(1)}/platform.ts'`),
      loader: 'ts',
    }));
  },
};

/** Binds all of a Worker's code to the module that has the gateway, so that it never loads two. */
const withGateway = {
  name: 'with-gateway',
  setup: (build) =>
    build.onResolve({ filter: /generated\/gangway\.js$/ }, () => ({
      path: at('pkg-template', 'generated', 'gateway.js'),
    })),
};

/** CommonJS output is never split, so what few runs need is set apart by hand: each file, by how it is imported. */
const APART = {
  './socks-library.ts': './socks.cjs',
  './migrate/main.ts': './migrate.cjs',
  './listed.ts': './listed.cjs',
};
const apart = {
  name: 'apart',
  setup: (build) =>
    build.onResolve({ filter: /\.ts$/ }, ({ path }) => APART[path] && { path: APART[path], external: true }),
};

/** Resolves to the files that went in. */
export async function bundle({ keepsNames }) {
  const { build } = await import('esbuild');
  const common = {
    absWorkingDir: at(),
    bundle: true,
    metafile: true,
    minify: !keepsNames,
    target: 'es2022',
    external: ['./gangway.wasm', './gateway.wasm', 'cloudflare:workers'],
  };
  const modules = (names, others) => ({
    entryPoints: { ...Object.fromEntries(names.map((name) => [name, `host:${name}`])), ...others },
    format: 'esm',
    splitting: true,
    outdir: at('pkg'),
  });
  const bundles = [
    { ...modules(['browser', 'deno']), plugins: [hosts] },
    { ...modules(['workerd'], { worker: 'pkg-template/hosts/workerd/worker.ts' }), plugins: [hosts, withGateway] },
    {
      ...modules(['bun', 'node'], { system: 'pkg-template/system/index.ts' }),
      platform: 'node',
      plugins: [hosts, apart],
      banner: {
        js: "import { createRequire as __createRequire } from 'node:module';const require = __createRequire(import.meta.url);",
      },
    },
    // CommonJS starts sooner, because Node's loader for ES modules is not needed.
    {
      entryPoints: {
        command: 'pkg-template/cli/main.ts',
        keeper: 'pkg-template/system/keeper.ts',
        listed: 'pkg-template/cli/config/listed.ts',
        migrate: 'pkg-template/cli/migrate/main.ts',
        socks: 'pkg-template/system/http/socks-library.ts',
      },
      plugins: [apart],
      // The default build of jsonc-parser loads its parts in a way that cannot be bundled.
      alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
      outdir: at('pkg'),
      outExtension: { '.js': '.cjs' },
      platform: 'node',
      format: 'cjs',
      supported: { 'dynamic-import': false },
      define: { 'import.meta.url': '__url' },
      banner: { js: "'use strict';const __url = require('node:url').pathToFileURL(__filename).href;" },
    },
    {
      entryPoints: ['pkg-template/cli/launcher.ts'],
      outfile: at('pkg', 'cli.cjs'),
      platform: 'node',
      target: 'node12',
      external: ['./command.cjs'],
      banner: { js: '#!/usr/bin/env node' },
    },
  ];
  const results = await Promise.all(bundles.map((own) => build({ ...common, ...own })));
  // Neither TypeScript nor esbuild passes this syntax through.
  edit(at('pkg', 'deno.js'), (text) => text.replace(/import ([\w$]+ from ?"\.\/gangway\.wasm")/, 'import source $1'));
  return results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
}

/** Copies a declaration file, and those that it imports. */
function publishTypes(name) {
  const path = at('pkg', 'types', name);
  if (existsSync(path)) return;
  cpSync(at('target', 'types', 'pkg-template', name), path);
  edit(path, (text) =>
    text.replaceAll(/(?<=['"])(\.[^'"]*)\.ts(?=['"])/g, (_, imported) => {
      publishTypes(join(name, '..', `${imported}.d.ts`));
      return `${imported}.js`;
    }),
  );
}

/** This is also the strict type check. */
export function emitTypes() {
  rmSync(at('target', 'types'), { recursive: true, force: true });
  run(process.execPath, [at('node_modules', 'typescript', 'bin', 'tsc')]);
  const { exports } = JSON.parse(readFileSync(at('package.json'), 'utf8'));
  for (const { types } of Object.values(exports)) if (types) publishTypes(types.replace('./pkg/types/', ''));
}
