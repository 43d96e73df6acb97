import type { Platform } from '../core/platform.ts';
import { initSync } from '../generated/gangway.js';
import { systemBrowser } from './browser.ts';
import { load } from './builtin.ts';
import { fileStore } from './file-store.ts';

let instance: unknown;

function instantiate(): unknown {
  const module = load('node:fs').readFileSync(new URL('./gangway.wasm', import.meta.url));
  const exports = initSync({ module });
  // The engine has its own copy. Node 20 leaves this one to the collector.
  module.buffer.transfer?.(0);
  return exports;
}

/** What the runtimes with an operating system have in common. */
export const systemDefaults: Omit<Platform, 'http'> = {
  load: () => (instance ??= instantiate()),
  // Node loads a dozen modules at the first touch of `performance`.
  now: () => process.uptime() * 1000,
  store: fileStore,
  userAgent: systemBrowser,
};
