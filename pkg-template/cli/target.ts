// From flags to the options and the platform that a bridge or a subcommand runs with.
import type { GangwayError } from '../core/errors.ts';
import type { Platform } from '../core/platform.ts';
import type { BridgeEvent, BridgeOptions, LogLevel } from '../core/types.ts';
import type { Terminal } from '../system/browser.ts';
import { systemDefaults } from '../system/defaults.ts';
import { socketClient } from '../system/socket-client.ts';
import { type Arguments, parsePort, usageError } from './arguments.ts';
import { GROUPS } from './flags.ts';
import { fixedHeaders, headerCommand } from './headers.ts';
import { fileText } from './inputs.ts';
import { oauthOptions, storeOf } from './oauth.ts';

export interface Target {
  platform: Platform;
  options: BridgeOptions;
  /** For a server that we started: resolves if it fails. */
  failed?: Promise<GangwayError>;
  /** For a server that we started: ends it. */
  stop?(): Promise<void>;
  /** For a server that we started: the tokens that it must refuse, as JSON. */
  forgeries?(): Promise<string>;
}

export const say = (text: string): void => void process.stderr.write(`mcp-gangway: ${text}\n`);

function describe(event: BridgeEvent): string {
  switch (event.type) {
    case 'http':
      return `${event.method} ${event.url}: ${event.status ?? event.error} in ${event.durationMs} ms`;
    case 'message': {
      // Arguments and results are the user's data, and stay out of the log.
      const outline = [event.message].flat().map(({ id, method, error }) => ({ id, method, error: error?.code }));
      return `${event.direction === 'toServer' ? '->' : '<-'} ${outline.map((each) => JSON.stringify(each)).join(' ')}`;
    }
    default:
      return `${event.type}: ${event.state}`;
  }
}

function logging(args: Arguments): Pick<BridgeOptions, 'log' | 'onEvent'> {
  if (args.has('debug')) return { log: (_, text) => say(text), onEvent: (event) => say(describe(event)) };
  const shown: LogLevel[] = args.has('silent') ? ['prompt'] : ['prompt', 'warn', 'info'];
  return { log: (level, text) => void (shown.includes(level) && say(text)) };
}

export function relayTarget(args: Arguments, url: string): Target {
  const ca = fileText(args, 'ca-file');
  if (ca !== undefined && !ca.includes('-----BEGIN CERTIFICATE-----'))
    throw usageError('--ca-file holds no certificate in PEM.');
  const network = {
    ca: ca?.replace(/^[ \t]+|[ \t\r]+$/gm, ''),
    connectTimeoutMs: args.duration('connect-timeout'),
    ipv4: args.has('ipv4'),
    proxyLoopback: args.has('enable-proxy') && !args.command,
  };
  const globs = args.all('tools').flatMap((list) => list.split(',').map((glob) => glob.trim()));
  const options: BridgeOptions = {
    url,
    headers: fixedHeaders(args),
    getHeaders: headerCommand(args, url),
    transport: args.choice('transport', ['http-first', 'sse-first', 'http-only', 'sse-only']),
    protocol: args.choice('protocol', ['client', 'auto', 'legacy']),
    allowHttp: args.has('allow-http'),
    cookies: !args.has('disable-cookies'),
    headersTimeoutMs: args.duration('headers-timeout'),
    bodyTimeoutMs: args.duration('body-timeout'),
    pingIntervalMs: args.duration('ping-interval') ?? (args.has('keep-alive') ? 30_000 : undefined),
    maxMessageSize: args.size('max-message-size'),
    tools: args.has('tools') ? globs.filter(Boolean) : undefined,
    ignoreTools: args.all('ignore-tool'),
    readOnly: args.has('read-only'),
    ...logging(args),
  };
  return { options, platform: { ...systemDefaults, http: () => socketClient(network) } };
}

/** `words` are the URL and, as in mcp-remote, perhaps a callback port. */
export function remoteTarget(args: Arguments, words: string[], terminal?: Terminal): Target {
  const [url, port, ...rest] = words;
  if (url === undefined) throw usageError("The server's URL is missing.");
  if (args.command) throw usageError('Only run and check take a command after --.');
  if (rest.length > 0 || /\D/.test(port ?? '')) {
    throw usageError('Only a port may follow the URL. A value with spaces must be one argument, in quotes.');
  }
  const misplaced = Object.keys(GROUPS['Running a server (run, check)']).find(
    (flag) => flag !== 'no-auth-checks' && args.has(flag as 'port'),
  );
  if (misplaced) throw usageError(`--${misplaced} is for a server that is started with run or check.`);
  const callbackPort = port === undefined ? undefined : parsePort(port, 'The callback port');
  const { platform, options } = relayTarget(args, url);
  const oauth = !args.has('no-oauth') && oauthOptions(args, callbackPort, terminal);
  return { platform, options: { ...options, oauth, store: storeOf(args) } };
}
