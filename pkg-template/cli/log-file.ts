// The log that outlasts stderr. Every copy of the command appends to the same file.
import { dirname, join } from 'node:path';
import { load } from '../system/builtin.ts';
import { attempt } from '../system/lock.ts';
import { stateFolder } from '../system/state-folder.ts';

/** A full file becomes `NAME.1`, in place of the one before. */
const FULL_BYTES = 512 * 1024;
const ENTRY_CHARACTERS = 4000;

export const usualLogFile = (): string => join(stateFolder(), 'mcp-gangway.log');

/** Others' words can neither forge an entry nor send codes to the terminal that shows them. */
export const asOneLine = (text: string): string => text.replace(/[\p{Cc}\u2028\u2029]+/gu, ' ');

/** Appends to the usual file unless another is named. Returns whether the entry was written. */
export function append(named: string | undefined, level: string, text: string): boolean {
  const fs = load('node:fs');
  const entry = `${new Date().toISOString()} [${process.pid}] ${level} ${asOneLine(text.slice(0, ENTRY_CHARACTERS))}\n`;
  return attempt(() => {
    const path = named ?? usualLogFile();
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    if (!stats) fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    else if (stats.size >= FULL_BYTES) fs.renameSync(path, `${path}.1`);
    // Opening a named pipe that nobody reads would otherwise wait for ever.
    const { O_APPEND, O_CREAT, O_NONBLOCK, O_WRONLY } = fs.constants;
    const file = fs.openSync(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK, 0o600);
    try {
      fs.writeSync(file, entry);
    } finally {
      fs.closeSync(file);
    }
  });
}
