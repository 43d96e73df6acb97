// What the build, test and benchmark scripts share. They run before anything is installed.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));
export const at = (...parts) => join(root, ...parts);

/** On Windows, the `.cmd` file that `program` means, such as npm's shim for a tool. Only a shell can run one. */
function batchFileFor(program, env = process.env) {
  if (process.platform !== 'win32') return undefined;
  const folders = (env.PATH ?? env.Path ?? '').split(delimiter).filter(Boolean);
  const stems = isAbsolute(program) ? [program] : folders.map((folder) => join(folder, program));
  const found = stems.flatMap((stem) => [`${stem}.exe`, `${stem}.cmd`]).find((path) => existsSync(path));
  return found?.endsWith('.cmd') ? found : undefined;
}

/** Runs a program with its output on stderr, and ends this script if it fails. */
export function run(program, args, options = {}) {
  const all = { cwd: root, stdio: ['ignore', 2, 2], ...options };
  const batchFile = batchFileFor(program, options.env);
  const { status, error, stdout } = batchFile
    ? spawnSync([batchFile, ...args].map((word) => `"${word.replaceAll('"', '""')}"`).join(' '), {
        ...all,
        shell: true,
      })
    : spawnSync(program, args, all);
  if (status === 0) return stdout?.toString();
  const hint = error?.code === 'ENOENT' ? ` ${program} is not installed.` : '';
  console.error(`Failed: ${program} ${args.join(' ')}.${hint}`);
  process.exit(status || 1);
}

export const capture = (program, args, options) =>
  run(program, args, { stdio: ['ignore', 'pipe', 2], maxBuffer: 2 ** 26, ...options });

/** Installs a folder's locked dependencies, unless that very lock file has been installed. */
export function install(folder, flags = []) {
  const stamp = at(folder, 'node_modules', '.lock-hash');
  const hash = createHash('sha256')
    .update(readFileSync(at(folder, 'package-lock.json')))
    .digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === hash) return;
  // An outer `npm install --global` or `npm pack --dry-run` hands its settings down.
  const own = ['--include=dev', '--global=false', '--location=project', '--dry-run=false', '--prefix=.'];
  run('npm', ['ci', '--no-audit', '--no-fund', ...own, ...flags], { cwd: at(folder) });
  writeFileSync(stamp, hash);
}

/** Installs the test tools, and returns an environment in which `node` is their Node 24. */
export function testTools() {
  install('tests', ['--ignore-scripts=false']);
  const quiet = {
    WRANGLER_SEND_METRICS: 'false',
    DENO_NO_UPDATE_CHECK: '1',
    DO_NOT_TRACK: '1',
    npm_config_update_notifier: 'false',
  };
  const PATH = [at('tests', 'node_modules', '.bin'), process.env.PATH].join(delimiter);
  const env = { ...process.env, ...quiet, PATH };
  const version = capture('node', ['--version'], { env });
  if (!version.startsWith('v24.')) throw new Error(`The tests need their own Node 24, but got ${version}`);
  return env;
}
