import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { messageOf } from '../core/errors.ts';
import type { Store } from '../core/types.ts';
import { load } from './builtin.ts';
import { createKey, type Key, readKey, seal, type Sealed, unseal } from './keychain.ts';
import { attempt, codeOf, lock } from './lock.ts';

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

function defaultFolder(): string {
  const { MCP_GANGWAY_CONFIG_DIR, MCP_REMOTE_CONFIG_DIR, LOCALAPPDATA, XDG_STATE_HOME } = process.env;
  if (MCP_GANGWAY_CONFIG_DIR) return MCP_GANGWAY_CONFIG_DIR;
  if (MCP_REMOTE_CONFIG_DIR) return join(MCP_REMOTE_CONFIG_DIR, 'mcp-gangway');
  if (process.platform === 'win32') return join(LOCALAPPDATA || join(homedir(), 'AppData', 'Local'), 'mcp-gangway');
  if (process.platform === 'darwin') return join(homedir(), 'Library', 'Application Support', 'mcp-gangway');
  return join(XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'mcp-gangway');
}

function readIfPresent(path: string): string | undefined {
  try {
    return load('node:fs').readFileSync(path, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

function writeAtomically(path: string, text: string): void {
  const fs = load('node:fs');
  const draft = `${path}.${crypto.randomUUID()}.tmp`;
  try {
    fs.writeFileSync(draft, text, { mode: 0o600, flag: 'wx', flush: true });
    fs.renameSync(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

const isWhole = (text: string) => attempt(() => JSON.parse(text));

/**
 * Deals with the drafts of a writer that was killed. A whole one may hold the only copy of a rotated
 * refresh token, so it becomes the record. The caller holds the lock under which the record is written.
 */
function finishDrafts(path: string): void {
  const [fs, folder] = [load('node:fs'), dirname(path)];
  for (const draft of fs.readdirSync(folder).map((name) => join(folder, name))) {
    if (!draft.startsWith(`${path}.`) || !draft.endsWith('.tmp')) continue;
    if (isWhole(fs.readFileSync(draft, 'utf8'))) fs.renameSync(draft, path);
    else fs.rmSync(draft);
  }
}

const sealedIn = (text: string | undefined) =>
  text?.startsWith('{"cipher":') && isWhole(text) ? (JSON.parse(text) as Sealed) : undefined;

/** Sign-ins in files that only their owner can read, shared safely between processes. */
export function fileStore({ folder, protection = 'auto' }: FileStoreOptions = {}): FileStore {
  const root = () => (folder ??= defaultFolder());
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

  async function keyForWriting(): Promise<Key | undefined> {
    if (hasNoKeychain) return undefined;
    try {
      const idFile = join(root(), 'key-id');
      const id = readIfPresent(idFile);
      known ??= (id && (await readKey(id))) || (await createKey());
      if (known.id !== id) writeAtomically(idFile, known.id);
    } catch (error) {
      if (protection === 'keychain') throw new Error(`no keychain answers (${messageOf(error)})`, { cause: error });
      hasNoKeychain = !known;
    }
    return known;
  }

  return {
    async get(name) {
      const text = readIfPresent(pathOf(name));
      const sealed = sealedIn(text);
      if (!sealed) return text;
      const unreachable = (error: unknown) =>
        Promise.reject(new Error(`its key is in a keychain that does not answer (${messageOf(error)})`));
      const key = known?.id === sealed.keyId ? known : await readKey(sealed.keyId).catch(unreachable);
      if (!key) throw new Error('its key is not in the keychain');
      known = key;
      return unseal(key, name, sealed);
    },
    async set(name, record) {
      makeFolder();
      const key = await keyForWriting();
      writeAtomically(pathOf(name), key ? JSON.stringify(seal(key, name, record)) : record);
    },
    delete: (name) => load('node:fs').rmSync(pathOf(name), { force: true }),
    setAside: (name) => load('node:fs').renameSync(pathOf(name), `${pathOf(name)}.${Date.now()}.aside`),
    async lock(name, signal) {
      makeFolder();
      // A slow keychain must not come between getting a rotated token and saving it.
      if (isPlain(name)) await keyForWriting();
      await lock(join(root(), `${name}.lock`), signal);
      attempt(() => finishDrafts(pathOf(name)));
    },
    describe(name) {
      const text = readIfPresent(pathOf(name));
      return { path: pathOf(name), protection: text === undefined ? undefined : sealedIn(text) ? 'keychain' : 'file' };
    },
  };
}
