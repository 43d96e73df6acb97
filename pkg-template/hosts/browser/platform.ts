import { GangwayError, messageOf } from '../../core/errors.ts';
import { fetchClient } from '../../core/http.ts';
import type { Platform } from '../../core/platform.ts';
import { memoryStore } from '../../core/stores.ts';
import { popupSignIn, sessionStore } from '../../core/web.ts';
import init from '../../generated/gangway.js';

let loading: Promise<unknown> | undefined;

/** A browser tells a script nothing about why a request failed. */
function explain(error: unknown, url: string): GangwayError {
  if (new URL(url).origin === location.origin || !navigator.onLine) {
    return new GangwayError('connection_lost', `The server could not be reached (${messageOf(error)}).`);
  }
  return new GangwayError(
    'cors',
    `The browser blocked the request, or the server is down. For CORS, the server must allow the origin ` +
      `${location.origin}, the methods GET, POST and DELETE, and the headers Authorization, Content-Type, ` +
      `Last-Event-ID and those that start with Mcp-, and it must expose Mcp-Session-Id and WWW-Authenticate.`,
  );
}

export const platform: Platform = {
  load: () =>
    (loading ??= init({ module_or_path: new URL('./gangway.wasm', import.meta.url) }).catch((error: unknown) => {
      loading = undefined;
      throw error;
    })),
  http: () => fetchClient((url, request) => fetch(url, request), explain),
  explain,
  cors: true,
  // A Web Worker has no `sessionStorage`.
  store: () => ('sessionStorage' in globalThis ? sessionStore() : memoryStore()),
  userAgent: popupSignIn,
};
