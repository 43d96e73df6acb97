// The public types of the package.
import type { Activity, Direction, Landing } from '../generated/twins.ts';

export type MaybePromise<T> = T | Promise<T>;

/** A JSON-RPC message. Its fields are passed on as they are. */
export interface JsonRpcMessage {
  jsonrpc: '2.0';
  id?: string | number | null | undefined;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { code: number; message: string; data?: unknown };
}

export interface BridgeOptions {
  /** The server's MCP endpoint. HTTPS, except on loopback or with `allowHttp`. */
  url: string | URL;
  /** Sent to the server's origin and nowhere else. */
  headers?: Record<string, string> | Headers | [string, string][];
  /**
   * A bearer token, or a function that gets one. The function is called before the first request,
   * after a 401, and when a token that is a JWT nears its expiry.
   */
  token?: string | ((signal: AbortSignal) => MaybePromise<string>);
  /** Like a `token` function, for any headers: an object of them, or `Name: value` lines. */
  getHeaders?: (signal: AbortSignal) => MaybePromise<NonNullable<BridgeOptions['headers']> | string>;
  /** Signs in when the server asks for it. Off unless given. */
  oauth?: boolean | OAuthOptions;
  /** @default 'http-first' */
  transport?: 'http-first' | 'sse-first' | 'http-only' | 'sse-only';
  /** When to translate between protocol eras. @default 'client' */
  protocol?: 'client' | 'auto' | 'legacy';
  /** Allows plain HTTP to a server that is not on this machine. */
  allowHttp?: boolean;
  /** Keeps the server's cookies in memory. @default true */
  cookies?: boolean;
  /** The longest wait for response headers. By default there is none. */
  headersTimeoutMs?: number;
  /** The longest silence within a response body. By default there is none. */
  bodyTimeoutMs?: number;
  /** Pings the server this often. By default it is not pinged. */
  pingIntervalMs?: number;
  /** In bytes, in either direction. @default 64 MiB */
  maxMessageSize?: number;
  /** Calls in flight. @default 4096 */
  maxCalls?: number;
  /** Only tools whose name matches one of these are listed and callable. `*` is the wildcard. */
  tools?: string[];
  /** Tools that match one of these, in any letter case, are hidden. */
  ignoreTools?: string[];
  /** Hides every tool that is not annotated as read-only. */
  readOnly?: boolean;
  /** Replaces the runtime's HTTP client. It must honour `signal` and `redirect: 'manual'`. */
  fetch?: Fetch;
  /** Where sign-ins are kept. */
  store?: Store;
  /** Takes log lines, with secrets redacted. By default nothing is logged. */
  log?: (level: LogLevel, text: string) => void;
  onEvent?: (event: BridgeEvent) => void;
  /**
   * What your own users call the options, such as `{ maxMessageSize: 'the size limit in Settings' }`. Errors then
   * use these names, and leave out advice about any other option. By default they name the fields of this object.
   */
  optionNames?: Record<string, string>;
  /** Ends the bridge at once, and its session with it. */
  signal?: AbortSignal;
}

/** One of several servers. */
export interface RoutedServerOptions extends Omit<BridgeOptions, 'log' | 'onEvent' | 'optionNames' | 'signal'> {
  /** What the names of its tools and prompts begin with, before `_`. Empty for none. By default, its name. */
  prefix?: string;
}

/** Several servers as one. The options beside `servers` are defaults for each, so none can be a credential. */
export interface SeveralServersOptions extends Omit<
  BridgeOptions,
  'url' | 'headers' | 'token' | 'getHeaders' | 'oauth'
> {
  servers: Record<string, RoutedServerOptions>;
  oauth?:
    | boolean
    | Pick<
        OAuthOptions,
        'grant' | 'clientMetadata' | 'clientMetadataUrl' | 'dpop' | 'timeoutMs' | 'successUrl' | 'userAgent'
      >;
}

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

/** A `prompt` tells a person where to sign in. */
export type LogLevel = 'debug' | 'info' | 'warn' | 'prompt';

export interface OAuthOptions {
  /** @default 'browser' */
  grant?: 'browser' | 'device-code' | 'client-credentials' | 'jwt-bearer' | 'enterprise';
  /** Separated by spaces. By default, the scopes that the server asks for. */
  scope?: string;
  /** A client that is registered already. With `issuer`, it is shown to that server only. */
  client?: { client_id: string; client_secret?: string; token_endpoint_auth_method?: string; issuer?: string };
  /** RFC 7591 fields, laid over ours when a client is registered. */
  clientMetadata?: Record<string, unknown>;
  /** The HTTPS URL of a client ID metadata document. */
  clientMetadataUrl?: string;
  /** The RFC 8707 resource indicator; empty to send none. */
  resource?: string;
  /** Added to the authorization request. */
  authorizeParams?: Record<string, string>;
  /** The issuer to use in place of the one that the server names. */
  authorizationServer?: string;
  skipIssuerValidation?: boolean;
  /** Skips discovery, for a grant that needs no person. */
  tokenEndpoint?: string;
  /** The device authorization endpoint of a provider whose metadata leaves it out. */
  deviceEndpoint?: string;
  /** Shows the server the ID token instead of the access token. */
  useIdToken?: boolean;
  /** A PEM key with which the client authenticates (`private_key_jwt`). */
  privateKey?: string;
  /** By default, the usual one for the key. */
  signingAlgorithm?: string;
  /** Gets the workload's JWT for `jwt-bearer`, or the user's ID token for `enterprise`. */
  assertion?: (signal: AbortSignal) => MaybePromise<string>;
  /** The identity provider of the `enterprise` grant. */
  idp?: { issuer?: string; tokenEndpoint?: string; clientId: string; clientSecret?: string };
  /** Binds tokens to a key (RFC 9449). */
  dpop?: boolean;
  /** For a whole sign-in. @default 10 minutes */
  timeoutMs?: number;
  /** Where the browser goes after a successful sign-in. */
  successUrl?: string;
  /** By default it is derived from the options. */
  callbackPort?: number;
  /** Takes a person to the authorization server and back. */
  userAgent?: UserAgent;
}

/** Text by key. The keys are safe as file names. */
export interface Store {
  /** Must throw, rather than return nothing, if there is a record that it cannot read. */
  get(key: string): MaybePromise<string | null | undefined>;
  set(key: string, record: string): MaybePromise<void>;
  delete(key: string): MaybePromise<void>;
  /** Moves an unreadable record out of the way. */
  setAside?(key: string): MaybePromise<void>;
  /**
   * Resolves when the lock is held, and holds it until `signal` aborts. Without this method, only
   * bridges that share the store object are kept from refreshing at the same time.
   */
  lock?(key: string, signal: AbortSignal): Promise<void>;
}

export interface UserAgent {
  /** Gets ready for one sign-in, which is over when `signal` aborts. `ports` suit a loopback listener. */
  prepare(ports: number[], signal: AbortSignal): MaybePromise<Visit>;
  /** The URL of this page, if it may be the return of a sign-in that left the page. */
  returned?(): MaybePromise<string | undefined>;
}

export interface Visit {
  redirectUri: string;
  /** True if `open` replaces the running page. */
  leavesPage?: boolean;
  open(url: string): MaybePromise<void>;
  /** The next URL that the browser came back with. Called again if that was not the awaited one. */
  nextReturn(): Promise<string>;
  /** Tells the person how the last return went. `message` is plain text. */
  land?(landing: Landing): MaybePromise<void>;
}

export type { Landing };

/** What a bridge does. No event holds a credential or a session id. `server` names one of several. */
export type BridgeEvent = { server?: string } & (
  | {
      type: 'message';
      direction: Direction;
      /** The length of its JSON text. */
      length: number;
      /** Parsed when it is first read, as that can take many times its length in memory. */
      message: JsonRpcMessage | JsonRpcMessage[];
    }
  | Activity
);

/** Newline-delimited JSON-RPC in both directions. Closing `writable` drains and then ends `readable`. */
export interface Bridge {
  readable: ReadableStream<Uint8Array<ArrayBuffer>>;
  writable: WritableStream<Uint8Array | string>;
}

/** What `MessagePort`, `Worker` and `WebSocket` have in common. */
export type Port = {
  addEventListener(type: 'message' | 'close', listener: (event: unknown) => void): void;
  removeEventListener(type: 'message' | 'close', listener: (event: unknown) => void): void;
  start?(): void;
  close?(): void;
} & (
  | { postMessage(message: unknown): void }
  | { send(text: string): void; readonly bufferedAmount?: number; readonly readyState?: number }
);

export interface PortConnection {
  /** Ends the session and closes the port. */
  close(): Promise<void>;
  /** Settles when either side has closed and everything is released. */
  readonly closed: Promise<void>;
}

/** The `Transport` of the official SDK's `Client`, 1.x and 2.x. */
export interface Transport {
  start(): Promise<void>;
  send(message: object): Promise<void>;
  close(): Promise<void>;
  onmessage?: (message: JsonRpcMessage) => void;
  onerror?: (error: Error) => void;
  onclose?: () => void;
}

export interface IssuerOptions {
  /** The `iss` of its tokens. @default 'urn:mcp-gangway:issuer' */
  url?: string;
  /** RSA private keys in PEM: the first signs, and all are published. By default, one new key. */
  keys?: string[];
  /** At most, and by default, an hour. */
  ttlSeconds?: number;
}

export interface Issuer {
  readonly url: string;
  /** The public keys, for the server to verify with. */
  jwks(): { keys: Record<'kty' | 'use' | 'alg' | 'kid' | 'n' | 'e', string>[] };
  /** Signs an RS256 token. `iss`, `sub`, `client_id`, `jti`, `iat` and `exp` have defaults. */
  mint(claims?: Record<string, unknown>): string;
  /** A `token` for `createBridge`, which is minted anew before it expires. */
  credential(claims?: Record<string, unknown>): () => string;
}
