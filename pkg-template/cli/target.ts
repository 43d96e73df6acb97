// From flags to the options and the platform that a bridge or a subcommand runs with.
import { Connection } from '../core/connection.ts';
import type { GangwayError } from '../core/errors.ts';
import type { Platform } from '../core/platform.ts';
import type { BridgeOptions } from '../core/types.ts';
import type { Forgery } from '../generated/twins.ts';
import type { Terminal } from '../system/browser.ts';
import { systemDefaults } from '../system/defaults.ts';
import { socketClient } from '../system/socket-client.ts';
import { type Arguments, type Choices, parsePort, usageError } from './arguments.ts';
import { MIGRATE_FLAGS, OPTION_NAMES, SERVER_FLAGS, SIGN_IN_FLAGS } from './flags.ts';
import { headerCommand } from './header-command.ts';
import { fixedHeaders, hasAuthorization } from './headers.ts';
import { logging, warn } from './log.ts';
import { networkOptions } from './network.ts';
import { oauthOptions, storeOf } from './oauth.ts';
import { expand } from './variables.ts';

export interface Target<Options = BridgeOptions> {
  platform: Platform;
  options: Options;
  /** The server, if we started it. */
  server?: OwnServer;
  /** Starts the connection that the first request will need. */
  preconnect?(): Promise<void>;
}

export interface OwnServer {
  /** Resolves when it listens. */
  ready: Promise<unknown>;
  /** Resolves if it ends by itself or does not listen in time. */
  failed: Promise<GangwayError>;
  /** Resolves if it answers a request with 401. */
  refused: Promise<void>;
  /** What to do about that, unless the credential is the user's own. */
  advice: string | undefined;
  /** The tokens that it must refuse. */
  forgeries(): Promise<Forgery[]>;
  stop(): Promise<void>;
}

export const TRANSPORTS: Choices<NonNullable<BridgeOptions['transport']>> = {
  names: ['http-first', 'sse-first', 'http-only', 'sse-only'],
  // What clients and servers call them. mcp-remote tries both for each of these, so none excludes one.
  synonyms: {
    http: 'http-first',
    https: 'http-first',
    streamable: 'http-first',
    streamablehttp: 'http-first',
    httpstream: 'http-first',
    auto: 'http-first',
    stdio: 'http-first',
    sse: 'sse-first',
    httpsse: 'sse-first',
  },
};

export function relayOptions(args: Arguments, url: string): BridgeOptions {
  const globs = args.all('tools').flatMap((list) => list.split(',').map((glob) => glob.trim()));
  const usualPingMs = args.has('keep-alive') ? 30_000 : undefined;
  return {
    url,
    headers: fixedHeaders(args),
    getHeaders: headerCommand(args, url),
    transport: args.choice('transport', TRANSPORTS),
    protocol: args.choice('protocol', { names: ['client', 'auto', 'legacy'] }),
    allowHttp: args.has('allow-http'),
    cookies: !args.has('disable-cookies'),
    headersTimeoutMs: args.duration('headers-timeout'),
    bodyTimeoutMs: args.duration('body-timeout'),
    pingIntervalMs: args.duration('ping-interval') ?? usualPingMs,
    maxMessageSize: args.size('max-message-size'),
    tools: args.has('tools') ? globs.filter(Boolean) : undefined,
    ignoreTools: args.all('ignore-tool'),
    readOnly: args.has('read-only'),
    optionNames: OPTION_NAMES,
    ...logging(),
  };
}

/** `words` are the URL and, as in mcp-remote, perhaps a callback port. */
export function remoteTarget(args: Arguments, words: string[], terminal?: Terminal): Target {
  const [url, port, ...rest] = words.map((word) => expand('The URL', word).trim());
  if (args.command) throw usageError('Only run, check, tools and call take a command after --.');
  if (!url) throw usageError("The server's URL is missing.");
  if (/\s--?[a-z]/i.test(url)) throw usageError('The URL and each flag must be separate arguments.');
  if (rest.length > 0 || /\D/.test(port ?? ''))
    throw usageError('Only a port may follow the URL. A value with spaces must be one argument, in quotes.');
  args.refuse(MIGRATE_FLAGS, 'is for migrate');
  args.refuse(SERVER_FLAGS, 'is for a server that is started with run or check, or after -- for tools and call');
  if (args.has('no-oauth')) args.refuse(SIGN_IN_FLAGS, 'is for a sign-in, which --no-oauth turns off');
  const callbackPort = !port || port === '0' ? undefined : parsePort(port, 'The callback port');
  const oauth = !args.has('no-oauth') && oauthOptions(args, callbackPort, terminal);
  const network = networkOptions(args, url);
  const options = { ...relayOptions(args, url), oauth, store: storeOf(args) };
  if (hasAuthorization(options.headers)) {
    for (const [name] of args.inOrder([...SIGN_IN_FLAGS, 'scope', 'resource', 'authorize-param', 'dpop']))
      warn(`--${name} has no effect, because an Authorization header takes the place of a sign-in.`);
  }
  const client = socketClient(network);
  return { platform: { ...systemDefaults, http: () => client }, options, preconnect: () => client.preconnect(url) };
}

/** Throws what the core would say about the options. A bridge that gets no input sends nothing. */
export function vet(options: BridgeOptions): void {
  new Connection({ ...systemDefaults, http: () => socketClient({}) }, options, { write: () => true }).end();
}
