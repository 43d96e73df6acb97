import { createRequire } from 'node:module';

interface Modules {
  'node:child_process': typeof import('node:child_process');
  'node:crypto': typeof import('node:crypto');
  'node:fs': typeof import('node:fs');
  'node:http': typeof import('node:http');
  'node:tls': typeof import('node:tls');
  'node:v8': typeof import('node:v8');
  'node:zlib': typeof import('node:zlib');
  '@napi-rs/keyring': typeof import('@napi-rs/keyring');
}

/**
 * Loads a module at its first use. Importing a built-in evaluates all of its lazy exports, which
 * for `node:http` alone costs more than the rest of our start.
 */
export const load: <Name extends keyof Modules>(name: Name) => Modules[Name] = createRequire(import.meta.url);
