import { classify, fetchClient, networkError } from '../../core/http.ts';
import { AdvisedError, type GangwayError } from '../../core/errors.ts';
import type { Platform } from '../../core/platform.ts';
import { initSync } from '../../generated/gangway.js';
// The build turns this into `import source`, which needs no permission to read files.
import module from './gangway.wasm';

/** Deno's `fetch` gives no codes, so the stage at which it failed can only be read from its text. */
function explain(error: unknown): GangwayError {
  const text = error instanceof Error ? `${error.message} ${String(error.cause ?? '')}` : '';
  const detail = /client error \(Connect\): (.*)/.exec(text)?.[1]?.trim();
  if (detail === undefined) return classify(error);
  if (detail.includes('dns error')) return networkError('dns_failed', detail);
  if (detail.includes('tcp connect error')) return networkError('connection_failed', detail);
  const advice = 'If the certificate is from a private authority, the runtime must trust its root.';
  return new AdvisedError('tls_failed', `TLS failed (${detail}).`, advice);
}

/** Deno sends bytes again when a kept connection breaks, though a tool may have run. It cannot do so with a Blob. */
const fetchOnce = (url: string, init: RequestInit) =>
  fetch(url, init.body ? { ...init, body: new Blob([init.body as BlobPart]) } : init);

export const platform: Platform = {
  load: () => initSync({ module }),
  http: () => fetchClient(fetchOnce, explain),
  explain,
};
