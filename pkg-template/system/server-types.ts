// The public types of `startServer`.
import type { BridgeOptions, Transport } from '../core/types.ts';

/** `{port}`, `{issuer}`, `{jwks_url}` and `{audience}` are filled in, in the command and in `env`. */
export interface ServerOptions {
  /** By default, a free one. */
  port?: number | undefined;
  /** @default '/mcp' */
  path?: string | undefined;
  /** Added to this process's environment. */
  env?: Record<string, string> | undefined;
  cwd?: string | undefined;
  /** The `aud` of its tokens. By default, its URL. */
  audience?: string | undefined;
  /** At most, and by default, an hour. */
  ttlSeconds?: number | undefined;
  /** How long it may take to listen; 0 is no limit. @default 45 s */
  readyTimeoutMs?: number | undefined;
  /** Takes what it prints. By default that is kept only for the error, should it fail to start. */
  onOutput?: ((text: string) => void) | undefined;
}

/** The claims of a token. `null` removes one that has a default. */
export interface Claims {
  /** @default 'mcp-gangway' */
  sub?: string | undefined;
  /** A list becomes one string, separated by spaces. */
  scope?: string | string[] | undefined;
  [claim: string]: unknown;
}

export interface Identity {
  /** A new bearer token. */
  token(): Promise<string>;
  /** A transport for `client.connect()` of the official SDK, whose token is renewed. */
  transport(options?: Omit<BridgeOptions, 'url' | 'token' | 'getHeaders' | 'oauth'>): Transport;
}

export interface RunningServer {
  readonly url: string;
  as(claims?: Claims): Identity;
  /** Ends the server and all of its descendants. */
  close(): Promise<void>;
}
