import { readFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { build } from 'esbuild';
import { at } from '../../scripts/tools.mjs';

export const POLICY = [
  "default-src 'none'",
  "script-src 'self' 'wasm-unsafe-eval'",
  "style-src 'self'",
  "font-src 'self'",
  "img-src 'self' data:",
  'media-src data:',
  // Any server may be tried.
  'connect-src http: https:',
  "base-uri 'none'",
  "form-action 'none'",
].join('; ');

/** Each document carries the policy itself, for hosts that cannot set headers. */
const withPolicy = {
  name: 'with-policy',
  setup: (bundler) =>
    bundler.onLoad({ filter: /\.html$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8')).replace('{policy}', POLICY),
      loader: 'copy',
    })),
};

/** Builds the page in memory, and returns its files by name. `examples` are the servers that it offers. */
export async function bundlePage(examples) {
  const scripts = ['main.tsx', { in: 'worker/main.ts', out: 'worker' }, 'signed-in.ts'];
  const { outputFiles } = await build({
    absWorkingDir: at('www', 'src'),
    entryPoints: [...scripts, 'index.html', 'signed-in.html', 'icon.svg', { in: 'styles/index.css', out: 'page' }],
    alias: { 'mcp-gangway': at('pkg', 'browser.js') },
    define: { EXAMPLES: JSON.stringify(examples) },
    loader: { '.svg': 'copy', '.woff2': 'file' },
    plugins: [withPolicy],
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2022',
    outdir: '.',
    write: false,
  });
  const files = new Map(outputFiles.map(({ path, contents }) => [basename(path), contents]));
  return files.set('gangway.wasm', await readFile(at('pkg', 'gangway.wasm')));
}
