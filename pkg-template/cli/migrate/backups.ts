// Replacing a configuration file, and putting it back.
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { patiently, readIfPresent, writeDraft } from '../../system/files.ts';
import { pathsIn, stateFolder } from '../../system/state-folder.ts';

/** Beside the copy of the file, in a folder whose name begins with the time. */
const ABOUT = 'about-backup.json';

export interface Backup {
  folder: string;
  /** The file that it is of. */
  path: string;
  /** The SHA-256 of what that file was replaced with. */
  rewritten: string;
}

const backupsFolder = () => join(stateFolder(), 'backups');
const digest = (text: string) => createHash('sha256').update(text).digest('hex');
export const copyIn = ({ folder, path }: Backup): string => join(folder, basename(path));

/** `path` is no symlink. */
async function replace(path: string, expected: string, text: string): Promise<void> {
  fs.accessSync(path, fs.constants.W_OK);
  const { mode, uid, gid } = fs.statSync(path);
  const draft = writeDraft(path, text);
  try {
    fs.chownSync(draft, uid, gid);
    fs.chmodSync(draft, mode);
    await patiently(() => {
      if (readIfPresent(path) !== expected) throw new Error('it has changed since it was read');
      fs.renameSync(draft, path);
    });
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

export async function replaceWithBackup(path: string, before: string, after: string): Promise<Backup> {
  fs.mkdirSync(backupsFolder(), { recursive: true, mode: 0o700 });
  const folder = fs.mkdtempSync(join(backupsFolder(), `${new Date().toISOString().replaceAll(':', '')}-`));
  const backup = { folder, path, rewritten: digest(after) };
  try {
    const options = { mode: 0o600, flush: true };
    fs.writeFileSync(copyIn(backup), before, options);
    fs.writeFileSync(join(folder, ABOUT), JSON.stringify({ format: 1, path, rewritten: backup.rewritten }), options);
    await replace(path, before, after);
  } catch (error) {
    fs.rmSync(folder, { recursive: true });
    throw error;
  }
  return backup;
}

/** The latest of each file. */
export function latestBackups(): Backup[] {
  const all = pathsIn(backupsFolder())
    .toSorted()
    .flatMap((folder): Backup[] => {
      try {
        return [{ ...JSON.parse(fs.readFileSync(join(folder, ABOUT), 'utf8')), folder }];
      } catch {
        // It was cut short, and so before its file was touched.
        return [];
      }
    });
  return [...new Map(all.map((backup) => [backup.path, backup])).values()];
}

export async function restore(backup: Backup): Promise<void> {
  const [original, current] = [fs.readFileSync(copyIn(backup), 'utf8'), fs.readFileSync(backup.path, 'utf8')];
  if (current !== original) {
    if (digest(current) !== backup.rewritten) throw new Error('it has been edited since, and that edit would be lost');
    await replace(backup.path, current, original);
  }
  fs.rmSync(backup.folder, { recursive: true });
}
