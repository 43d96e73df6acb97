import { fetchClient } from '../../core/http.ts';
import type { Platform } from '../../core/platform.ts';
import { initSync } from '../../generated/gangway.js';
import module from './gangway.wasm';

export const platform: Platform = {
  load: () => initSync({ module }),
  http: () => fetchClient((url, request) => fetch(url, request)),
};
