// Installs what the tests need and runs them all. Arguments pick stages: `npm test -- faults rust`.
import { findChromium } from '../tests/support/chromium.mjs';
import { at, install, run, testTools } from './tools.mjs';
import { runUnderWine } from './wine.mjs';
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';

const NODE_TEST = ['--test', '--test-concurrency=2', '--test-timeout=400000', '--test-reporter=spec'];
/** A handshake client's own era is tried first, and these two fault that `initialize` for lacking later headers. */
const MISSES_BY_DEFAULT = ['c:request-metadata', 'c:http-standard-headers'];
const STORAGE_TESTS = ['storage', 'keychain', 'files'].map((name) => `tests/sign-in/${name}.test.mjs`);
/** These need Linux builds of OpenSSL, Deno, Bun or another Node, or a POSIX shell throughout. */
const NOT_ON_WINDOWS = [
  'tests/command/connections.test.mjs',
  'tests/command/http2.test.mjs',
  'tests/command/keep-alive.test.mjs',
  'tests/command/network-advice.test.mjs',
  'tests/command/node-versions.test.mjs',
  'tests/command/oldest-node.test.mjs',
  'tests/command/runtimes.test.mjs',
  'tests/command/tls-and-proxy.test.mjs',
  'tests/headless/manual.test.mjs',
];

const env = testTools();
const node = (...args) => run('node', args, { env, stdio: ['ignore', 1, 2] });
const bridge = ['node', at('pkg', 'cli.cjs')];

const isMissing = (program) => spawnSync(program, ['--version']).error !== undefined;

/** Installs the Debian packages whose value is true, where that needs nobody's password. */
function requireSystemPackages(wanted) {
  const missing = Object.keys(wanted).filter((name) => wanted[name]);
  if (missing.length === 0) return;
  if (process.getuid?.() !== 0 || isMissing('apt-get')) throw new Error(`Please install: ${missing.join(', ')}`);
  const quiet = { env: { ...env, DEBIAN_FRONTEND: 'noninteractive' } };
  run('apt-get', ['update', '-qq'], quiet);
  run('apt-get', ['install', '-qq', '--yes', '--no-install-recommends', ...missing], quiet);
}

const testsIn = (folder) =>
  readdirSync(at('tests', folder))
    .filter((name) => name.endsWith('.test.mjs'))
    .map((name) => `tests/${folder}/${name}`);

/** Each folder with test files is a stage. */
const folders = readdirSync(at('tests'), { withFileTypes: true })
  .filter((entry) => entry.isDirectory() && testsIn(entry.name).length > 0)
  .map(({ name }) => name);

/** In one run, so that no core waits for the last file of a folder. */
function testFolders(names) {
  const lacksChromium = !findChromium();
  requireSystemPackages({
    chromium: lacksChromium,
    'fonts-dejavu-core': lacksChromium,
    dbus: process.platform === 'linux' && isMissing('dbus-daemon'),
    'gnome-keyring': process.platform === 'linux' && isMissing('gnome-keyring-daemon'),
    microsocks: isMissing('microsocks'),
    openssl: isMissing('openssl'),
  });
  // Or the test files that start the page would each install at once.
  if (names.includes('www')) for (const folder of ['examples', 'www']) install(folder);
  node(...NODE_TEST, ...names.flatMap(testsIn));
}

const stages = {
  lint: () => node('scripts/lint.mjs'),
  rust: () => run('cargo', ['test', '--locked'], { stdio: ['ignore', 1, 2] }),
  faults() {
    requireSystemPackages({ openssl: isMissing('openssl') });
    for (const cases of ['cases', 'sign-in', 'reports']) {
      const suite = ['tests/acceptance/faults/faults.mjs', '--jobs=4', `--cases=tests/acceptance/faults/${cases}`];
      node(...suite, '--', ...bridge);
      node(...suite, '--http2', '--', ...bridge);
    }
  },
  conformance() {
    const suite = 'tests/acceptance/conformance/conformance.mjs';
    node(suite, '--', ...bridge, '{url}', '--protocol', 'auto');
    node(suite, ...MISSES_BY_DEFAULT.map((name) => `--known-miss=${name}`), '--', ...bridge, '{url}');
  },
  windows() {
    requireSystemPackages({ debootstrap: isMissing('debootstrap') });
    const files = [...testsIn('command'), ...testsIn('headless'), ...STORAGE_TESTS];
    runUnderWine([...NODE_TEST, ...files.filter((file) => !NOT_ON_WINDOWS.includes(file))]);
  },
};

const all = [...Object.keys(stages), ...folders];
const chosen = process.argv.length > 2 ? process.argv.slice(2) : all.filter((name) => name !== 'windows');
const unknown = chosen.find((name) => !all.includes(name));
if (unknown) throw new Error(`There is no stage "${unknown}". The stages are: ${all.join(', ')}`);

// The build is what users run, on their own Node. It includes the strict type check.
run(process.execPath, ['scripts/build.mjs']);
for (const name of chosen.filter((each) => each in stages)) {
  console.log(`\n== ${name}`);
  stages[name]();
}
const chosenFolders = chosen.filter((name) => folders.includes(name));
if (chosenFolders.length > 0) {
  console.log(`\n== ${chosenFolders.join(', ')}`);
  testFolders(chosenFolders);
}
