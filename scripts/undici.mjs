// The command and the Node API share one copy of undici, pkg/undici.cjs.
import { at } from './tools.mjs';

/** The modules of undici that the bundles have asked for. */
const wanted = new Set();

/** Sends a bundle's imports of undici to the shared file. */
export const sharedUndici = {
  name: 'shared-undici',
  setup(build) {
    build.onResolve({ filter: /^\.\/undici\.cjs$/ }, () => ({ external: true }));
    build.onResolve({ filter: /^undici\// }, ({ path }) => ({ path, namespace: 'shared' }));
    build.onLoad({ filter: /./, namespace: 'shared' }, ({ path }) => {
      wanted.add(path);
      return { contents: `import undici from './undici.cjs'; module.exports = undici['${path}']();` };
    });
  },
};

/** Loading these costs 4 ms and 4 MiB, and undici needs next to nothing of them. */
const STAND_INS = {
  'node:assert': "module.exports = (holds, message) => holds || process.getBuiltinModule('assert')(holds, message);",
  'node:http': 'exports.maxHeaderSize = 16384;',
  // A cache of header names in lower case, which takes long enough to fill that V8 starts its optimizer.
  './tree': 'exports.tree = { lookup: () => null };',
};

/**
 * Leaves out what undici loads but never runs here: its `fetch` (for FormData bodies), HTTP/2 (off by
 * default, yet 7 MiB of Node's own modules), and a parser for engines that could not run our module.
 */
const slimUndici = {
  name: 'slim-undici',
  setup(build) {
    build.onResolve({ filter: /^(node:assert|node:http|\.\/tree)$/ }, ({ path }) => ({ path, namespace: 'stand-in' }));
    build.onLoad({ filter: /./, namespace: 'stand-in' }, ({ path }) => ({ contents: STAND_INS[path] }));
    build.onLoad({ filter: /undici.lib.(web.fetch.body|dispatcher.client-h2)\.js$/ }, () => ({ contents: '' }));
    build.onLoad({ filter: /undici.lib.llhttp.llhttp-wasm\.js$/ }, () => ({
      contents: "module.exports = require('./llhttp_simd-wasm.js')",
    }));
  },
};

/** The options that build the shared file, once the bundles are built. A module runs when it is first asked for. */
export function undiciBundle() {
  const entries = [...wanted].toSorted().map((path) => `'${path}': () => require('${path}')`);
  return {
    stdin: { contents: `module.exports = { ${entries} };`, resolveDir: at() },
    outfile: at('pkg', 'undici.cjs'),
    platform: 'node',
    format: 'cjs',
    // It requires only built-ins, and a user's ES module bundle has no `require` to load them with.
    banner: { js: '((require) => {' },
    footer: { js: '})(process.getBuiltinModule);' },
    plugins: [slimUndici],
  };
}
