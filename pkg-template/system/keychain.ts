// Encryption of records under a key that the operating system's keychain holds.
import { load } from './builtin.ts';

const SERVICE = 'mcp-gangway';
const CIPHER = 'aes-256-gcm';
/** A locked keychain may be asking its user for a password. */
const PATIENCE_MS = 15_000;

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

function entry(id: string) {
  // The kernel's keyring, which the library would otherwise fall back to, is erased by a reboot.
  const keyring: typeof import('@napi-rs/keyring') = load('node:module').createRequire(import.meta.url)(
    '@napi-rs/keyring',
  );
  return new keyring.AsyncEntry(SERVICE, id, { linux: { store: 'secret-service' } });
}

function inTime<T>(work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error('the keychain did not answer')), PATIENCE_MS);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export async function readKey(id: string): Promise<Key | undefined> {
  const text = await inTime(entry(id).getPassword());
  return text ? { id, bytes: Buffer.from(text, 'base64') } : undefined;
}

/** Each key has an id of its own, so copies that make one at the same time overwrite nothing. */
export async function createKey(): Promise<Key> {
  const { randomBytes, randomUUID } = load('node:crypto');
  const key = { id: randomUUID(), bytes: randomBytes(32) };
  await inTime(entry(key.id).setPassword(key.bytes.toString('base64')));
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
