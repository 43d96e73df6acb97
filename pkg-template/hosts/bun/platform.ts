import { fetchClient } from '../../core/http.ts';
import type { Platform } from '../../core/platform.ts';
import { systemDefaults } from '../../system/defaults.ts';

export const platform: Platform = {
  ...systemDefaults,
  // Bun would otherwise cut a silent call after five minutes.
  http: () => fetchClient((url, request) => fetch(url, Object.assign(request, { timeout: false }))),
};
