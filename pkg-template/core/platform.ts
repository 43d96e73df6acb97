import { GangwayError, messageOf } from './errors.ts';
import type { HttpClient } from './http.ts';
import type { Store, UserAgent } from './types.ts';

/** What differs from one runtime to the next. Each folder of `hosts/` provides one. */
export interface Platform {
  /** Instantiates the wasm module, if that has not been done yet. */
  load(): unknown;
  http(): HttpClient;
  /** Names a failure of a `fetch` that the user passed in. */
  explain?(error: unknown, url: string): GangwayError;
  /** Whether CORS limits what can be sent and seen. */
  cors?: boolean;
  /** For a runtime that cuts what a byte stream's default reader gets into chunks of one size. */
  streamChunkSize?: number;
  /** Stands in for `performance.now()`. */
  now?(): number;
  store?(): Store;
  userAgent?(): UserAgent;
}

/** Loads the module. The usual reason for a failure is a bundle that has left it behind. */
export async function load(platform: Pick<Platform, 'load'>): Promise<void> {
  try {
    await platform.load();
  } catch (error) {
    const advice = "Put it beside the bundle that holds mcp-gangway. A page's CSP must allow 'wasm-unsafe-eval'";
    throw new GangwayError('internal', `gangway.wasm could not be loaded (${messageOf(error)}). ${advice}.`);
  }
}
