// Several servers, each with the options that it would have alone.
import { GangwayError, invalidOption, messageOf } from './errors.ts';
import { requireFunctions } from './options.ts';
import type { Platform } from './platform.ts';
import type { BridgeOptions, OAuthOptions, RoutedServerOptions, SeveralServersOptions } from './types.ts';

/** `SERVERS` in `wire/src/limits.rs`, checked here too so that the refusal is quick. */
const MOST_SERVERS = 256;
/** These belong to the whole bridge. */
const SHARED_ONLY = ['log', 'onEvent', 'optionNames', 'signal'] as const;
/** As defaults, these would show one server's credential to another. */
const OWN_ONLY = ['url', 'headers', 'token', 'getHeaders', 'prefix'];
const SHARABLE_OAUTH: (keyof OAuthOptions)[] = [
  'grant',
  'clientMetadata',
  'clientMetadataUrl',
  'dpop',
  'timeoutMs',
  'successUrl',
  'userAgent',
];

export type SharedOptions = Pick<BridgeOptions, (typeof SHARED_ONLY)[number] | 'fetch'>;

export interface Member {
  name: string;
  /** May throw a mistake. */
  resolve(): { platform: Platform; options: BridgeOptions & Pick<RoutedServerOptions, 'prefix'> };
  /** Throws, or returns what to say in the server's place. */
  onMistake(error: unknown): string;
}

export class Roster {
  readonly members: Member[];
  readonly shared: SharedOptions;

  constructor(members: Member[], shared: SharedOptions) {
    if (members.length === 0 || members.length > MOST_SERVERS)
      throw invalidOption('servers', `there must be 1 to ${MOST_SERVERS} of them, not ${members.length}`);
    this.members = members;
    this.shared = shared;
  }

  get signal(): AbortSignal | undefined {
    return this.shared.signal;
  }
}

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const hasServers = (options: unknown): options is SeveralServersOptions =>
  isObject(options) && options.servers !== undefined;

const givenIn = (options: object) => Object.entries(options).filter(([, value]) => value !== undefined);

/** A server's own options, laid over the defaults. What the defaults hide stays hidden. */
export function withDefaults<Own extends Partial<BridgeOptions>>(defaults: Partial<BridgeOptions>, own: Own): Own {
  const merged: Partial<BridgeOptions> = Object.fromEntries([...givenIn(defaults), ...givenIn(own)]);
  if (isObject(defaults.oauth) && (own.oauth === true || isObject(own.oauth)))
    merged.oauth = Object.fromEntries([...givenIn(defaults.oauth), ...givenIn(Object(own.oauth))]);
  if (defaults.readOnly === true && own.readOnly === false) merged.readOnly = true;
  if (Array.isArray(defaults.ignoreTools) && Array.isArray(own.ignoreTools))
    merged.ignoreTools = [...defaults.ignoreTools, ...own.ignoreTools];
  return merged as Own;
}

function refuseCredentials(defaults: Omit<SeveralServersOptions, 'servers'>): void {
  const oauth = givenIn(Object(defaults.oauth)).map(([option]) => option as keyof OAuthOptions);
  const [misplaced] = [
    ...givenIn(defaults).flatMap(([option]) => (OWN_ONLY.includes(option) ? option : [])),
    ...(isObject(defaults.oauth) ? oauth : []).flatMap((option) =>
      SHARABLE_OAUTH.includes(option) ? [] : `oauth.${option}`,
    ),
  ];
  if (misplaced)
    throw invalidOption(misplaced, 'beside `servers`, it belongs in the options of the server that it is for');
}

/** The library's `servers`. A mistake in any of them is the programmer's, and is thrown. */
export function rosterOf(platform: Platform, { servers, ...defaults }: SeveralServersOptions): Roster {
  if (!isObject(servers)) throw invalidOption('servers', 'expected names with options as their values');
  refuseCredentials(defaults);
  const { log, onEvent, fetch, signal } = defaults;
  requireFunctions({ log, onEvent, fetch }, invalidOption);
  if (signal && !(signal instanceof AbortSignal)) throw invalidOption('signal', 'expected an AbortSignal');

  const member = ([name, own]: [string, RoutedServerOptions]): Member => ({
    name,
    resolve() {
      if (!isObject(own)) throw new GangwayError('invalid_option', 'Expected an object of options.');
      const misplaced = SHARED_ONLY.find((option) => Reflect.get(own, option) !== undefined);
      if (misplaced) throw invalidOption(misplaced, 'it belongs beside `servers`, for all of them');
      return { platform, options: withDefaults(defaults, own) };
    },
    onMistake(error) {
      if (!(error instanceof GangwayError)) throw error;
      const option = error.option === 'servers' ? 'servers' : ['servers', name, error.option].filter(Boolean).join('.');
      throw new GangwayError(error.code, `The server ${JSON.stringify(name)}: ${messageOf(error)}`, undefined, option);
    },
  });
  return new Roster(Object.entries(servers).map(member), defaults);
}
