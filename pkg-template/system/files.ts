// Reading and replacing a file that other processes use too.
import { load } from './builtin.ts';
import { codeOf } from './lock.ts';

const RETRY_MS = 20;
const RETRIES = 150;

/** Windows refuses to replace a file while another copy or a virus scanner has it open, and to open it meanwhile. */
export async function patiently<T>(action: () => T): Promise<T> {
  for (let retry = 0; ; retry++) {
    try {
      return action();
    } catch (error) {
      const isInUse = process.platform === 'win32' && ['EPERM', 'EACCES', 'EBUSY'].includes(String(codeOf(error)));
      if (!isInUse || retry === RETRIES) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

export function readIfPresent(path: string): string | undefined {
  try {
    return load('node:fs').readFileSync(path, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** Writes a private file beside `path`, ready to take its place, and returns its name. */
export function writeDraft(path: string, content: string): string {
  const fs = load('node:fs');
  const draft = `${path}.${crypto.randomUUID()}.tmp`;
  try {
    fs.writeFileSync(draft, content, { mode: 0o600, flag: 'wx', flush: true });
  } catch (error) {
    fs.rmSync(draft, { force: true });
    throw error;
  }
  return draft;
}

export const rename = (from: string, to: string): Promise<void> =>
  patiently(() => load('node:fs').renameSync(from, to));

export async function writeAtomically(path: string, content: string): Promise<void> {
  const draft = writeDraft(path, content);
  await rename(draft, path).finally(() => load('node:fs').rmSync(draft, { force: true }));
}
