import { dirname, join } from 'node:path';
import { messageOf } from '../core/errors.ts';
import type { Store } from '../core/types.ts';
import { load } from './builtin.ts';
import { patiently, readIfPresent, rename, writeAtomically, writeDraft } from './files.ts';
import { createKey, type Key, readKey, seal, type Sealed, unseal } from './keychain.ts';
import { attempt, lock } from './lock.ts';
import { pathsIn, stateFolder } from './state-folder.ts';

export interface FileStoreOptions {
  /** By default, the folder that the command uses. */
  folder?: string;
  /** Whether records are encrypted under a key in the OS keychain. `auto` does so if one answers. */
  protection?: 'auto' | 'keychain' | 'file';
}

export interface FileStore extends Required<Store> {
  /** Where a record is, and whether it is encrypted. */
  describe(key: string): { path: string; protection: 'keychain' | 'file' | undefined };
}

const isWhole = (text: string) => attempt(() => JSON.parse(text));

const draftsOf = (path: string) =>
  pathsIn(dirname(path)).filter((each) => each.startsWith(`${path}.`) && each.endsWith('.tmp'));

/**
 * Deals with the drafts of a writer that was killed or kept out. A whole one may hold the only copy of a rotated
 * refresh token, so it becomes the record. The caller holds the lock under which the record is written.
 */
async function finishDrafts(path: string): Promise<void> {
  const fs = load('node:fs');
  for (const draft of draftsOf(path)) {
    if (isWhole(fs.readFileSync(draft, 'utf8'))) await rename(draft, path);
    else fs.rmSync(draft);
  }
}

/** Keeps the draft if the record cannot be replaced, for the next holder of the lock. */
async function replaceUnderLock(path: string, text: string): Promise<void> {
  const outdated = draftsOf(path);
  const draft = writeDraft(path, text);
  for (const each of outdated) attempt(() => load('node:fs').rmSync(each));
  await rename(draft, path);
}

const sealedIn = (text: string | undefined) =>
  text?.startsWith('{"cipher":') && isWhole(text) ? (JSON.parse(text) as Sealed) : undefined;

/** Sign-ins in files that only their owner can read, shared safely between processes. */
export function fileStore({ folder, protection = 'auto' }: FileStoreOptions = {}): FileStore {
  const root = () => (folder ??= stateFolder());
  const pathOf = (key: string) => join(root(), `${key}.json`);
  const makeFolder = () => load('node:fs').mkdirSync(root(), { recursive: true, mode: 0o700 });
  function isPlain(name: string): boolean {
    let text: string | undefined;
    attempt(() => (text = readIfPresent(pathOf(name))));
    return text !== undefined && !sealedIn(text);
  }
  // Once a record has been read, saving its rotated token does not depend on the keychain answering again.
  let known: Key | undefined;
  let hasNoKeychain = protection === 'file';
  const locked = new Set<string>();

  /** Readers that come together share one question to the keychain, and so one prompt for its password. */
  const questions = new Map<string, Promise<Key | undefined>>();
  function readKeyOnce(id: string): Promise<Key | undefined> {
    const question = questions.get(id) ?? readKey(id).finally(() => questions.delete(id));
    questions.set(id, question);
    return question;
  }

  async function keyForWriting(): Promise<Key | undefined> {
    if (hasNoKeychain) return undefined;
    try {
      const idFile = join(root(), 'key-id');
      const id = await patiently(() => readIfPresent(idFile));
      known ??= (id && (await readKey(id))) || (await createKey());
      if (known.id !== id) await writeAtomically(idFile, known.id);
    } catch (error) {
      if (protection === 'keychain') throw new Error(`no keychain answers (${messageOf(error)})`, { cause: error });
      hasNoKeychain = !known;
    }
    return known;
  }

  return {
    async get(name) {
      const text = await patiently(() => readIfPresent(pathOf(name)));
      const sealed = sealedIn(text);
      if (!sealed) return text;
      const unreachable = (error: unknown) =>
        Promise.reject(new Error(`its key is in a keychain that does not answer (${messageOf(error)})`));
      const key = known?.id === sealed.keyId ? known : await readKeyOnce(sealed.keyId).catch(unreachable);
      if (!key) throw new Error('its key is not in the keychain');
      known = key;
      return unseal(key, name, sealed);
    },
    async set(name, record) {
      makeFolder();
      const key = await keyForWriting();
      const write = locked.has(name) ? replaceUnderLock : writeAtomically;
      await write(pathOf(name), key ? JSON.stringify(seal(key, name, record)) : record);
    },
    delete: (name) => patiently(() => load('node:fs').rmSync(pathOf(name), { force: true })),
    setAside: (name) => rename(pathOf(name), `${pathOf(name)}.${Date.now()}.aside`),
    async lock(name, signal) {
      makeFolder();
      // A slow keychain must not come between getting a rotated token and saving it.
      if (isPlain(name)) await keyForWriting();
      await lock(join(root(), `${name}.lock`), signal);
      locked.add(name);
      signal.addEventListener('abort', () => locked.delete(name));
      await finishDrafts(pathOf(name)).catch(() => {});
    },
    describe(name) {
      const text = readIfPresent(pathOf(name));
      return { path: pathOf(name), protection: text === undefined ? undefined : sealedIn(text) ? 'keychain' : 'file' };
    },
  };
}
