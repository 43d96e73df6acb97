// A child process that takes all of its descendants with it.
import type { ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import spawn from 'cross-spawn';
import { load } from '../system/builtin.ts';

const GRACE_MS = 1000;
const IS_WINDOWS = process.platform === 'win32';

interface Member {
  pid: number;
  parent: number;
  group: number;
}

/** The live processes that Linux shows. Elsewhere, none. */
function processes(): Member[] {
  const fs = load('node:fs');
  if (process.platform !== 'linux') return [];
  return fs.readdirSync('/proc').flatMap((name) => {
    try {
      const [state, parent, group] = fs
        .readFileSync(`/proc/${Number(name)}/stat`, 'latin1')
        .replace(/^.*\) /s, '')
        .split(' ');
      return state === 'Z' ? [] : [{ pid: Number(name), parent: Number(parent), group: Number(group) }];
    } catch {
      return [];
    }
  });
}

/** The child's own group, and those that its descendants have started. */
function groupsUnder(root: number): number[] {
  const all = processes();
  const family = new Set(all.filter(({ group }) => group === root));
  for (const { pid } of family) all.filter(({ parent }) => parent === pid).forEach((child) => family.add(child));
  return [...new Set([root, ...[...family].map(({ group }) => group)])];
}

function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch {
    return false;
  }
}

// Zombies answer a signal, and in a container nothing may ever reap them.
const isAlive = (groups: number[]) =>
  process.platform === 'linux'
    ? processes().some(({ group }) => groups.includes(group))
    : groups.some((it) => signalGroup(it, 0));

export interface Tree {
  child: ChildProcess;
  stop(): Promise<void>;
}

export function startTree([program = '', ...words]: string[], env: NodeJS.ProcessEnv): Tree {
  // Its stdin is a pipe that stays open, because some dev servers exit when theirs ends.
  const child = spawn(program, words, { env, stdio: 'pipe', detached: !IS_WINDOWS, windowsHide: true });
  const { pid } = child;
  if (pid === undefined) return { child, stop: async () => {} };
  if (IS_WINDOWS) {
    const kill = () => void spawn.sync('taskkill', ['/pid', String(pid), '/T', '/F'], { windowsHide: true });
    process.once('exit', () => child.exitCode === null && kill());
    return { child, stop: async () => kill() };
  }
  // Ends the group when its pipe closes, which happens even if this process is killed outright.
  const script = 'read -r _ || kill -s KILL -- "-$0"';
  const watchdog = spawn('/bin/sh', ['-c', script, String(pid)], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  watchdog.on('error', () => {}).stdin?.on('error', () => {});
  return {
    child,
    async stop() {
      const groups = groupsUnder(pid);
      groups.forEach((group) => signalGroup(group, 'SIGTERM'));
      for (const deadline = Date.now() + GRACE_MS; isAlive(groups) && Date.now() < deadline;) await sleep(10);
      groups.forEach((group) => signalGroup(group, 'SIGKILL'));
      watchdog.stdin?.end('done\n');
    },
  };
}
