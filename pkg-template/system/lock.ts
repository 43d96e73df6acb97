// A lock between processes that a killed holder does not wedge.
//
// The lock is a folder that holds one file, named for its holder. Taking over from a dead holder
// deletes that very file, so two takers cannot both win, as they can where a stale lock is removed
// by its own name. With rotating refresh tokens, two winners cost the user the sign-in.
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { load } from './builtin.ts';

const POLL_MS = 25;
const HEARTBEAT_MS = 5000;
/** For a holder on another machine, or one whose process id has been reused. */
const SILENT_POLLS = 60_000 / POLL_MS;

export const codeOf = (error: unknown): unknown => (error as NodeJS.ErrnoException | undefined)?.code;

export function attempt(action: () => unknown): boolean {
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
  // Short, because it appears twice in a path.
  return load('node:crypto').createHash('sha256').update(space).digest('hex').slice(0, 12);
}

function isGone(holder: string, space: string): boolean {
  const [pid, holderSpace] = holder.split('.');
  if (holderSpace !== space) return false;
  try {
    process.kill(Number(pid), 0);
    // In a container without an init process, the killed are never reaped and still take signals.
    return (
      process.platform === 'linux' && /\) Z [^)]*$/.test(load('node:fs').readFileSync(`/proc/${pid}/stat`, 'utf8'))
    );
  } catch (error) {
    return codeOf(error) === 'ESRCH';
  }
}

/** Removes the claims of those who were killed while they tried for the lock. */
function sweepClaims(path: string, space: string): void {
  const [fs, folder, prefix] = [load('node:fs'), dirname(path), `${basename(path)}-`];
  for (const name of fs.readdirSync(folder)) {
    if (name.startsWith(prefix) && isGone(name.slice(prefix.length), space))
      fs.rmSync(join(folder, name), { recursive: true, force: true });
  }
}

/** Resolves once the lock is held, and holds it until `signal` aborts. */
export async function lock(path: string, signal: AbortSignal): Promise<void> {
  const fs = load('node:fs');
  const space = processSpace();
  const me = `${process.pid}.${space}.${crypto.randomUUID().slice(0, 8)}`;
  const claim = `${path}-${me}`;
  const evict = (holder: string) => {
    attempt(() => fs.unlinkSync(join(path, holder)));
    attempt(() => fs.rmdirSync(path));
  };
  // Silence is counted in polls: after a laptop has slept, every heartbeat looks old by the clock.
  let [lastSeen, silence] = ['', 0];
  for (;;) {
    signal.throwIfAborted();
    fs.mkdirSync(claim, { mode: 0o700 });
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
  attempt(() => sweepClaims(path, space));
  const heartbeat = setInterval(
    () => attempt(() => fs.utimesSync(join(path, me), new Date(), new Date())),
    HEARTBEAT_MS,
  );
  signal.addEventListener('abort', () => {
    clearInterval(heartbeat);
    evict(me);
  });
}
