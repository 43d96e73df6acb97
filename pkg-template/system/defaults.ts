import type { Platform } from '../core/platform.ts';
import { initSync } from '../generated/gangway.js';
import { systemBrowser } from './browser.ts';
import { load } from './builtin.ts';
import { fileStore } from './file-store.ts';

let instance: unknown;

/** What the runtimes with an operating system have in common. */
export const systemDefaults: Omit<Platform, 'http'> = {
  load: () =>
    (instance ??= initSync({ module: load('node:fs').readFileSync(new URL('./gangway.wasm', import.meta.url)) })),
  store: fileStore,
  userAgent: systemBrowser,
};
