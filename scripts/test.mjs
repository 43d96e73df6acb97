// Installs what the tests need and runs them all. Arguments pick stages: `npm test -- faults rust`.
import { findChromium } from '../tests/support/chromium.mjs';
import { at, run, testTools } from './tools.mjs';
import { spawnSync } from 'node:child_process';

const env = testTools();
const node = (...args) => run('node', args, { env, stdio: ['ignore', 1, 2] });
const bridge = ['node', at('pkg', 'cli.cjs')];

/** Installs the programs that npm cannot supply, where that needs nobody's password. */
function requireSystemTools() {
  const isMissing = (program) => spawnSync(program, ['--version']).error !== undefined;
  const wanted = {
    chromium: !findChromium(),
    dbus: process.platform === 'linux' && isMissing('dbus-daemon'),
    'gnome-keyring': process.platform === 'linux' && isMissing('gnome-keyring-daemon'),
    openssl: isMissing('openssl'),
  };
  const missing = Object.keys(wanted).filter((name) => wanted[name]);
  if (missing.length === 0) return;
  if (process.getuid?.() !== 0 || isMissing('apt-get')) throw new Error(`Please install: ${missing.join(', ')}`);
  const quiet = { env: { ...env, DEBIAN_FRONTEND: 'noninteractive' } };
  run('apt-get', ['update', '-qq'], quiet);
  run('apt-get', ['install', '-qq', '--yes', '--no-install-recommends', 'fonts-dejavu-core', ...missing], quiet);
}

const stages = {
  lint: () => node('scripts/lint.mjs'),
  rust: () => run('cargo', ['test', '--locked'], { stdio: ['ignore', 1, 2] }),
  faults() {
    for (const cases of ['cases', 'sign-in']) {
      node(
        'tests/acceptance/faults/faults.mjs',
        '--jobs=4',
        `--cases=tests/acceptance/faults/${cases}`,
        '--',
        ...bridge,
      );
    }
  },
  conformance: () =>
    node('tests/acceptance/conformance/conformance.mjs', '--', ...bridge, '{url}', '--protocol', 'auto'),
  peers() {
    requireSystemTools();
    node('--test', '--test-concurrency=2', '--test-timeout=400000', '--test-reporter=spec', 'tests/*/*.test.mjs');
  },
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(stages);
const unknown = chosen.find((name) => !(name in stages));
if (unknown) throw new Error(`There is no stage "${unknown}". The stages are: ${Object.keys(stages).join(', ')}`);

// The build is what users run, on their own Node. It includes the strict type check.
run(process.execPath, ['scripts/build.mjs']);
for (const name of chosen) {
  console.log(`\n== ${name}`);
  stages[name]();
}
