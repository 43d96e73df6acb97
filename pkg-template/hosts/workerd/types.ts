import type { BridgeOptions, Fetch, MaybePromise, OAuthOptions } from '../../core/types.ts';
import type { GatewayEntry } from '../../generated/twins.ts';

type RelayOption =
  | 'url'
  | 'headers'
  | 'transport'
  | 'protocol'
  | 'allowHttp'
  | 'cookies'
  | 'headersTimeoutMs'
  | 'bodyTimeoutMs'
  | 'tools'
  | 'ignoreTools'
  | 'readOnly';

type SignInOption =
  | 'scope'
  | 'client'
  | 'clientMetadata'
  | 'clientMetadataUrl'
  | 'resource'
  | 'authorizeParams'
  | 'authorizationServer'
  | 'skipIssuerValidation'
  | 'useIdToken'
  | 'privateKey'
  | 'signingAlgorithm';

export interface UpstreamOptions extends Pick<BridgeOptions, RelayOption> {
  /** Has each person connect their own account. It needs the gateway's `login`. */
  oauth?: 'per-user' | ({ perUser: true } & Pick<OAuthOptions, SignInOption>);
  /** Gets in with a token of the gateway's own, which all callers share. */
  clientCredentials?: {
    clientId: string;
    clientSecret: string;
    scope?: string;
    resource?: string;
    /** By default it is discovered from the server. */
    tokenEndpoint?: string;
  };
}

export interface ServerOptions extends UpstreamOptions {
  /** What its tools and prompts begin with, before a `_`. By default it follows from the name. An empty one is none. */
  prefix?: string;
  /** Gets in with tokens minted for each caller, under the gateway's `mint`. The audience is by default its URL. */
  mint?: boolean | { audience?: string; scopes?: string[] };
}

/** The verified claims of a caller. One with the shared token, or with none, has no `sub`. */
export interface Caller {
  sub?: string;
  email?: string;
  groups?: string[];
  /** From `scope` or `scp`. */
  scopes: string[];
  [claim: string]: unknown;
}

/** What a caller may use. Tools go by the names that the caller sees. A field that is left out restricts nothing. */
export interface Permissions extends Pick<BridgeOptions, 'tools' | 'ignoreTools' | 'readOnly'> {
  /** By their names. */
  servers?: string[];
}

export interface LoginOptions {
  /** An OpenID provider, at which the gateway is a client with the redirect URI `<origin>/callback`. */
  issuer: string;
  clientId: string;
  clientSecret?: string;
  /** Who may enter, by the claims of their ID token. With `domains` and `groups`, a person needs one of each. */
  allow: 'everyone' | { domains?: string[]; groups?: string[] } | ((caller: Caller) => MaybePromise<boolean>);
  /** Secrets of 32 random characters or more. The first encrypts people's tokens, and all decrypt. */
  keys: (string | undefined)[];
  /** @default 'openid email profile' */
  scope?: string;
  /** Added to the request for a sign-in at the provider. */
  authorizeParams?: Record<string, string>;
  /** How often the provider is asked whether an active person is still there. @default 300 */
  recheckSeconds?: number;
  /** The binding of the KV namespace for clients and their tokens. @default 'OAUTH_KV' */
  binding?: string;
}

export interface GatewayOptions {
  /** The server, how to get into it, and which of its tools to show. */
  upstream?: UpstreamOptions;
  /** Several servers by name, in place of `upstream`. */
  servers?: Record<string, ServerOptions>;
  /** Lets in callers who present this bearer token. */
  token?: string;
  /** Lets in callers who present a JWT of this issuer. */
  jwt?: {
    issuer: string;
    audience: string;
    /** By default it is discovered from the issuer. */
    jwksUrl?: string;
    /** @default ['RS256', 'ES256'] */
    algorithms?: string[];
    /** Required of every caller. */
    scopes?: string[];
  };
  /** Signs people in at their company's provider, and is the authorization server of their clients. */
  login?: LoginOptions;
  /** Lets in everyone. */
  allowAnonymous?: boolean;
  /** Gets into the server with tokens minted for each caller. */
  mint?: {
    /** RSA keys from `mcp-gangway keygen`: the first signs, and all are published. */
    keys: (string | undefined)[];
    /** By default, the gateway's origin. */
    issuer?: string;
    /** By default, the server's URL. */
    audience?: string;
    /** The `sub` of callers that have none. @default 'mcp-gangway' */
    subject?: string;
    /** What callers without a JWT get, and the most that the others do. */
    scopes?: string[];
    /** The claims of a caller to carry on, such as `email` and `groups`. */
    claims?: string[];
    /** The `typ` of a token. A server that follows RFC 9068 wants `at+jwt`. @default 'JWT' */
    typ?: 'JWT' | 'at+jwt';
    /** @default 300 */
    ttlSeconds?: number;
  };
  /** Decides what a caller may use, anew for each message. If it throws, nothing is allowed. */
  policy?: (caller: Caller) => MaybePromise<Permissions>;
  /** The origins of the pages that may call it. */
  origins?: string[];
  /** @default '/mcp' */
  path?: string;
  /** The binding of the `GatewaySession` namespace. @default 'SESSIONS' */
  binding?: string;
  /** In bytes, up to 16 MiB. @default 8 MiB */
  maxMessageSize?: number;
  /** Calls in flight in one isolate. @default 1024 */
  maxCalls?: number;
  /** How many of those one caller may have. By default a quarter. */
  maxCallsPerCaller?: number;
  /** A rate-limiting binding, which counts each call of each caller. */
  rateLimit?: { limit(options: { key: string }): Promise<{ success: boolean }> };
  /** How long an unused session lasts. @default 30 minutes */
  idleTimeoutMs?: number;
  /** Replaces `fetch` for all outgoing requests, for instance with that of a service binding. */
  fetch?: Fetch;
  /** By default each entry is written to the console as a line of JSON. */
  log?: (entry: LogEntry) => void;
}

export type LogEntry = GatewayEntry | { type: 'warning'; message: string };

export interface Gateway<Env> {
  fetch(request: Request, env: Env, context: { waitUntil(work: Promise<unknown>): void }): Promise<Response>;
}

/** What we use of the runtime's own types, so that users need not install them. */
export interface ObjectState {
  storage: {
    get<T>(key: string): Promise<T | undefined>;
    put(key: string, value: unknown): Promise<void>;
    delete(key: string): Promise<unknown>;
    setAlarm(at: number): Promise<void>;
    deleteAlarm(): Promise<void>;
    deleteAll(): Promise<void>;
  };
}

export interface ObjectNamespace {
  idFromName(name: string): unknown;
  get(id: unknown): { fetch(url: string, init: RequestInit): Promise<Response> };
}
