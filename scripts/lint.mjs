// Formatters and linters, on source and tests alike. `--fix` formats instead of checking.
import { at, install, run, testTools } from './tools.mjs';

const env = testTools();
const isFixing = process.argv.includes('--fix');

run('cargo', ['fmt', '--all', ...(isFixing ? [] : ['--check'])]);
run('prettier', [isFixing ? '--write' : '--check', '--log-level=warn', '**/*.{ts,tsx,js,mjs,cjs,css}'], { env });
run('oxlint', ['--deny-warnings'], { env });
run(process.execPath, [at('scripts', 'layers.mjs')]);
if (!isFixing) {
  // The page is checked against the types of the built package.
  install('www');
  run(process.execPath, [at('node_modules', 'typescript', 'bin', 'tsc'), '--project', 'www']);
  run('cargo', ['clippy', '--locked', '--workspace', '--all-targets', '--', '-D', 'warnings']);
  run('cargo', ['clippy', '--locked', '--target', 'wasm32-unknown-unknown', '--', '-D', 'warnings']);
}
