// A child process that takes all of its descendants with it.
import type { ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { load } from './builtin.ts';
import type { Order, Report } from './keeper.ts';

const GRACE_MS = 1000;

interface Member {
  pid: number;
  parent: number;
  group: number;
}

/** A process may end at any moment, and with it what was asked about it. */
function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** The live processes, where the system shows them: on Linux, unless Deno forbids it. */
function processes(): Member[] | undefined {
  const fs = load('node:fs');
  const read = (name: string) => {
    const stat = attempt(() => fs.readFileSync(`/proc/${name}/stat`, 'latin1'));
    const [state, parent, group] = stat?.replace(/^.*\) /s, '').split(' ') ?? [];
    return !state || state === 'Z' ? [] : [{ pid: Number(name), parent: Number(parent), group: Number(group) }];
  };
  const names = process.platform === 'linux' ? attempt(() => fs.readdirSync('/proc')) : undefined;
  return names?.filter((name) => /^\d+$/.test(name)).flatMap(read);
}

/** The child's own group, and those that its descendants have started. */
function groupsUnder(root: number): number[] {
  const all = processes() ?? [];
  const family = new Set(all.filter(({ group }) => group === root));
  for (const { pid } of family) all.filter(({ parent }) => parent === pid).forEach((child) => family.add(child));
  return [...new Set([root, ...[...family].map(({ group }) => group)])];
}

const signalGroup = (group: number, signal: NodeJS.Signals | 0) => attempt(() => process.kill(-group, signal));

// Zombies answer a signal, and in a container nothing may ever reap them.
const isAlive = (groups: number[]) =>
  processes()?.some(({ group }) => groups.includes(group)) ?? groups.some((group) => signalGroup(group, 0));

export interface Tree {
  child: ChildProcess;
  stop(): Promise<void>;
}

export function startTree(order: Order): Tree {
  return process.platform === 'win32' ? startUnderKeeper(order) : startGroup(order);
}

function startUnderKeeper(order: Order): Tree {
  const keeper = load('node:child_process').fork(fileURLToPath(new URL('./keeper.cjs', import.meta.url)), {
    // Windows ends a child that is not detached together with this process, before it could do its work.
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    env: { ...process.env, NODE_OPTIONS: '' },
    execArgv: [],
  });
  const ended = new Promise((resolve) => keeper.on('exit', resolve).on('error', resolve));
  keeper.on('message', ({ startError }: Report) => keeper.emit('error', new Error(startError))).send(order);
  return {
    child: keeper,
    async stop() {
      if (keeper.connected) keeper.disconnect();
      await ended;
    },
  };
}

function startGroup({ command: [program = '', ...words], env, cwd }: Order): Tree {
  const { spawn } = load('node:child_process');
  // Its stdin is a pipe that stays open, because some dev servers exit when theirs ends.
  const child = spawn(program, words, { env, cwd, stdio: 'pipe', detached: true });
  const { pid } = child;
  if (pid === undefined) return { child, stop: async () => {} };
  // Ends the group when its pipe closes, which happens even if this process is killed outright.
  const script = 'read -r _ || kill -s KILL -- "-$0"';
  const watchdog = spawn('/bin/sh', ['-c', script, String(pid)], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  watchdog.on('error', () => {}).stdin?.on('error', () => {});
  let groups: number[] | undefined;
  const kill = () => (groups ?? groupsUnder(pid)).forEach((group) => signalGroup(group, 'SIGKILL'));
  process.once('exit', kill);
  return {
    child,
    async stop() {
      groups = groupsUnder(pid);
      groups.forEach((group) => signalGroup(group, 'SIGTERM'));
      for (const deadline = performance.now() + GRACE_MS; isAlive(groups) && performance.now() < deadline;)
        await sleep(10);
      process.off('exit', kill);
      kill();
      watchdog.stdin?.end('done\n');
    },
  };
}
