// `mcp-gangway migrate`. It is a bundle of its own, so that no bridge loads it.
import { isUtf8 } from 'node:buffer';
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../../core/errors.ts';
import { asOneLine } from '../log-file.ts';
import { copyIn, latestBackups, replaceWithBackup, restore } from './backups.ts';
import { knownLocations, type Location } from './clients.ts';
import { mentionsMcpRemote } from '../launchers.ts';
import { maskedArguments, maskedLauncher } from './masking.ts';
import { type Plan, planFor, type Vet } from './plan.ts';

export interface Request {
  /** If there are none, the files of the known clients. */
  files: string[];
  asks: boolean;
  vet: Vet;
}

interface Planned extends Location, Plan {
  before: string;
}

const MOST_BYTES = 128 << 20;
/** Links that package managers keep pointing at the current Node, whose own folder goes with an upgrade. */
const LASTING_NODES = [
  '/opt/homebrew/bin/node',
  '/usr/local/bin/node',
  '/home/linuxbrew/.linuxbrew/bin/node',
  '/snap/node/current/bin/node',
];
/** The caches of npx, pnpm dlx, yarn dlx and bunx. */
const RUNNER_CACHE = /[\\/](_npx|dlx|dlx-\d+|bunx-[^\\/]+)[\\/]/;

const print = (line = '') => void process.stdout.write(`${asOneLine(line)}\n`);
const realPath = (path: string) => (existsSync(path) ? realpathSync(path) : resolve(path));
const asTyped = (words: string[]) => words.map((word) => (/\s|^$/.test(word) ? `"${word}"` : word)).join(' ');

/** The words that start this command, whatever a client's PATH. */
function ownCommand(): string[] {
  const node = LASTING_NODES.find((path) => realPath(path) === realPath(process.execPath)) ?? process.execPath;
  const words = [node, fileURLToPath(new URL('./cli.cjs', import.meta.url))];
  if ('Deno' in globalThis) throw new Error('Run migrate with Node or Bun, which the entries will then use.');
  if (words.some((path) => RUNNER_CACHE.test(path)))
    throw new Error(
      "This copy runs from a package runner's cache, which may be emptied at any time. " +
        'Install mcp-gangway with "npm install --global", and run migrate from there.',
    );
  return words;
}

/** Throws why the file cannot be rewritten. A file that was only come across matters if it mentions mcp-remote. */
function planFile(location: Location, isNamed: boolean, ours: string[], vet: Vet): Planned | undefined {
  const stats = statSync(location.path);
  if (!stats.isFile()) throw new Error('it is not a file');
  if (stats.size > MOST_BYTES) throw new Error('it is larger than 128 MiB');
  const bytes = readFileSync(location.path);
  if (!isNamed && !bytes.includes('mcp-remote') && !bytes.includes('mcp-remote', 0, 'utf16le')) return undefined;
  if (!isUtf8(bytes)) throw new Error('it is not UTF-8; save it with that encoding');
  const before = bytes.toString();
  if (!location.path.endsWith('.toml')) return { ...location, before, ...planFor(before, ours, vet) };
  if (!mentionsMcpRemote(before)) return undefined;
  throw new Error(`it is TOML. By hand, put ${asTyped(ours)} in place of the words that start mcp-remote`);
}

function show({ path, isShared, changes, refusals }: Planned, ours: string[]): void {
  print(path);
  for (const { name, launcher, args } of changes) {
    print(`  ${name}`);
    print(`    - ${asTyped([...maskedLauncher(launcher), ...maskedArguments(args)])}`);
    print(`    + ${asTyped([...ours, ...maskedArguments(args)])}`);
  }
  for (const { name, reason } of refusals) print(`  ${name} cannot be rewritten. ${reason}`);
  if (isShared && changes.length > 0) print("  The new paths are this machine's. Mind that if the file is shared.");
  print();
}

async function agrees(): Promise<boolean> {
  process.stdout.write('Make these changes? [y/N] ');
  for await (const line of createInterface({ input: process.stdin })) return /^y(es)?$/i.test(line.trim());
  print();
  return false;
}

/** Resolves to the exit code, which is 0 only if no mcp-remote entry is left. */
export async function migrate({ files, asks, vet }: Request): Promise<number> {
  const ours = ownCommand();
  const isNamed = files.length > 0;
  const locations = isNamed
    ? files.map((path) => ({ path, isShared: false }))
    : knownLocations().filter(({ path }) => existsSync(path));
  let exitCode = 0;
  const refuse = (path: string, error: unknown) => {
    print(`${path} is left as it is: ${messageOf(error)}.`);
    exitCode = 1;
  };

  const pending: Planned[] = [];
  const seen = new Set<string>();
  for (const location of locations) {
    // Several clients' files may be links to one.
    const path = realPath(location.path);
    if (seen.has(path)) continue;
    seen.add(path);
    try {
      const planned = planFile({ ...location, path }, isNamed, ours, vet);
      if (!planned || planned.changes.length + planned.refusals.length === 0) continue;
      show(planned, ours);
      if (planned.changes.length > 0) pending.push(planned);
      if (planned.refusals.length > 0) exitCode = 1;
    } catch (error) {
      refuse(path, error);
    }
  }
  if (pending.length === 0) {
    if (exitCode === 0) print(`No mcp-remote entry was found.${isNamed ? '' : ' Name another file with --file.'}`);
    return exitCode;
  }
  if (asks && !(await agrees())) {
    print('Nothing was changed. With --yes there is no question.');
    return 1;
  }

  let hasChanged = false;
  for (const { path, before, text } of pending) {
    try {
      print(`Rewrote ${path}. The backup is ${copyIn(await replaceWithBackup(path, before, text))}.`);
      hasChanged = true;
    } catch (error) {
      refuse(path, error);
    }
  }
  if (hasChanged) print('Restart the clients. A server that needs a sign-in asks once. To go back: migrate --undo');
  return exitCode;
}

/** Resolves to the exit code. */
export async function undo(files: string[]): Promise<number> {
  const wanted = files.map(realPath);
  const backups = latestBackups().filter(({ path }) => files.length === 0 || wanted.includes(path));
  if (backups.length === 0) print('There is nothing to undo.');
  let exitCode = 0;
  for (const backup of backups) {
    try {
      await restore(backup);
      print(`Restored ${backup.path}.`);
    } catch (error) {
      print(`${backup.path} is left as it is: ${messageOf(error)}. The backup is ${copyIn(backup)}.`);
      exitCode = 1;
    }
  }
  return exitCode;
}
