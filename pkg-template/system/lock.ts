// A lock between processes that a killed holder does not wedge.
//
// The lock is a folder that holds one file, named for its holder. Taking over from a dead holder
// deletes that very file, so two takers cannot both win, as they can where a stale lock is removed
// by its own name. With rotating refresh tokens, two winners cost the user the sign-in.
import { hostname } from 'node:os';
import { join } from 'node:path';
import { load } from './builtin.ts';

const POLL_MS = 25;
const HEARTBEAT_MS = 5000;
/** For a holder on another machine, or one whose process id has been reused. */
const SILENT_POLLS = 60_000 / POLL_MS;

export const codeOf = (error: unknown): unknown => (error as NodeJS.ErrnoException | undefined)?.code;

function attempt(action: () => unknown): boolean {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}

/** Process ids mean something only within one machine and, on Linux, one container. */
function processSpace(): string {
  let space = hostname();
  attempt(() => (space += load('node:fs').readlinkSync('/proc/self/ns/pid')));
  return space.replace(/\W/g, '').slice(-80);
}

function isGone(holder: string, space: string): boolean {
  const [pid, holderSpace] = holder.split('.');
  if (holderSpace !== space) return false;
  try {
    return !process.kill(Number(pid), 0);
  } catch (error) {
    return codeOf(error) === 'ESRCH';
  }
}

/** Resolves once the lock is held, and holds it until `signal` aborts. */
export async function lock(path: string, signal: AbortSignal): Promise<void> {
  const fs = load('node:fs');
  const space = processSpace();
  const me = `${process.pid}.${space}.${crypto.randomUUID()}`;
  const evict = (holder: string) => {
    attempt(() => fs.unlinkSync(join(path, holder)));
    attempt(() => fs.rmdirSync(path));
  };
  // Silence is counted in polls: after a laptop has slept, every heartbeat looks old by the clock.
  let [lastSeen, silence] = ['', 0];
  for (;;) {
    signal.throwIfAborted();
    const claim = fs.mkdtempSync(`${path}-`);
    fs.writeFileSync(join(claim, me), '', { mode: 0o600 });
    if (attempt(() => fs.renameSync(claim, path))) break;
    fs.rmSync(claim, { recursive: true });
    attempt(() => {
      const [holder] = fs.readdirSync(path);
      if (holder === undefined) return fs.rmdirSync(path);
      const seen = `${holder} ${fs.statSync(join(path, holder)).mtimeMs}`;
      [lastSeen, silence] = [seen, seen === lastSeen ? silence + 1 : 0];
      if (isGone(holder, space) || silence > SILENT_POLLS) evict(holder);
    });
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
  const heartbeat = setInterval(
    () => attempt(() => fs.utimesSync(join(path, me), new Date(), new Date())),
    HEARTBEAT_MS,
  );
  signal.addEventListener('abort', () => {
    clearInterval(heartbeat);
    evict(me);
  });
}
