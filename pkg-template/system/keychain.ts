// Encryption of records under a key that the operating system's keychain holds.
import { load } from './builtin.ts';

const SERVICE = 'mcp-gangway';
const CIPHER = 'aes-256-gcm';
/** A locked keychain may be asking its user for a password. */
const PATIENCE_MS = 15_000;
const NO_ANSWER = 'the keychain did not answer';

export interface Sealed {
  cipher: typeof CIPHER;
  keyId: string;
  iv: string;
  tag: string;
  data: string;
}

export interface Key {
  id: string;
  bytes: Buffer;
}

const keyringPath = () =>
  load('node:module')
    .createRequire(import.meta.url)
    .resolve('@napi-rs/keyring');

/** The kernel's keyring, which the library would otherwise fall back to, is erased by a reboot. */
const SECRET_SERVICE_SCRIPT = `
try {
  const [library, service, id, password] = JSON.parse(require('node:fs').readFileSync(0, 'utf8'));
  const entry = new (require(library).Entry)(service, id, { linux: { store: 'secret-service' } });
  process.stdout.write((password ? entry.setPassword(password) : entry.getPassword()) ?? '');
} catch (error) {
  process.stderr.write(error.message);
  process.exitCode = 1;
}`;

/**
 * The library talks to D-Bus on the thread that calls it, and a bus may accept and never answer. A thread that
 * is stuck so would even keep this process from exiting. A process can be killed.
 */
function askSecretService(id: string, password: string | undefined): Promise<string> {
  const question = JSON.stringify([keyringPath(), SERVICE, id, password]);
  // The two flags make an Electron application, or one compiled by Bun, act as the runtime inside it.
  const env = { ...process.env, NODE_OPTIONS: '', ELECTRON_RUN_AS_NODE: '1', BUN_BE_BUN: '1' };
  const options = { env, timeout: PATIENCE_MS, killSignal: 'SIGKILL' } as const;
  return new Promise((resolve, reject) => {
    const { execFile } = load('node:child_process');
    const child = execFile(process.execPath, ['-e', SECRET_SERVICE_SCRIPT], options, (error, stdout, stderr) => {
      process.off('exit', kill);
      if (error) reject(new Error(error.killed ? NO_ANSWER : stderr || `it ended with ${error.signal ?? error.code}`));
      else resolve(stdout);
    });
    const kill = () => child.kill('SIGKILL');
    process.once('exit', kill);
    child.stdin?.on('error', () => {}).end(question);
  });
}

/** Stores `password` if there is one, and otherwise reads. */
async function ask(id: string, password?: string): Promise<string | null | void> {
  if (process.platform === 'linux') return askSecretService(id, password);
  const keyring: typeof import('@napi-rs/keyring') = load('node:module').createRequire(import.meta.url)(keyringPath());
  const entry = new keyring.AsyncEntry(SERVICE, id);
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(NO_ANSWER)), PATIENCE_MS);
    const work = password ? entry.setPassword(password) : entry.getPassword();
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export async function readKey(id: string): Promise<Key | undefined> {
  const text = await ask(id);
  return text ? { id, bytes: Buffer.from(text, 'base64') } : undefined;
}

/** Each key has an id of its own, so copies that make one at the same time overwrite nothing. */
export async function createKey(): Promise<Key> {
  const { randomBytes, randomUUID } = load('node:crypto');
  const key = { id: randomUUID(), bytes: randomBytes(32) };
  await ask(key.id, key.bytes.toString('base64'));
  return key;
}

/** `name` is authenticated, so that one record cannot be passed off as another. */
export function seal(key: Key, name: string, text: string): Sealed {
  const { createCipheriv, randomBytes } = load('node:crypto');
  const iv = randomBytes(12);
  const cipher = createCipheriv(CIPHER, key.bytes, iv).setAAD(Buffer.from(name));
  const data = Buffer.concat([cipher.update(text), cipher.final()]).toString('base64');
  return {
    cipher: CIPHER,
    keyId: key.id,
    iv: iv.toString('base64'),
    tag: cipher.getAuthTag().toString('base64'),
    data,
  };
}

export function unseal(key: Key, name: string, { cipher, iv, tag, data }: Sealed): string {
  if (cipher !== CIPHER) throw new Error('it was encrypted by a newer mcp-gangway');
  const decipher = load('node:crypto').createDecipheriv(CIPHER, key.bytes, Buffer.from(iv, 'base64'), {
    authTagLength: 16,
  });
  decipher.setAAD(Buffer.from(name)).setAuthTag(Buffer.from(tag, 'base64'));
  return Buffer.concat([decipher.update(data, 'base64'), decipher.final()]).toString();
}
