// An entry with a URL: the library's options, and the words that clients have for some of them.
import { distance } from 'fastest-levenshtein';
import { isObject, withDefaults } from '../../core/roster.ts';
import type { BridgeOptions } from '../../core/types.ts';
import { Arguments, choose, usageError } from '../arguments.ts';
import { OPTION_NAMES } from '../flags.ts';
import { usableHeaders } from '../headers.ts';
import { warn } from '../log.ts';
import { STORES } from '../oauth.ts';
import { type Target, TRANSPORTS } from '../target.ts';
import { expand } from '../variables.ts';
import { type Context, targetFor } from './command-entry.ts';

type Fields = Record<string, unknown>;

const URL_FIELDS = ['url', 'serverUrl', 'httpUrl'];
/** These go to the core as they are, which checks them. */
const PLAIN_OPTIONS = [
  'protocol',
  'allowHttp',
  'cookies',
  'headersTimeoutMs',
  'bodyTimeoutMs',
  'pingIntervalMs',
  'maxMessageSize',
  'maxCalls',
];
const KNOWN = [
  ...URL_FIELDS,
  ...PLAIN_OPTIONS,
  ...[
    'type',
    'transport',
    'headers',
    'token',
    'oauth',
    'auth',
    'store',
    'prefix',
    'env',
    'envFile',
    'disabled',
    'enabled',
  ],
  ...['readOnly', 'tools', 'includeTools', 'ignoreTools', 'excludeTools', 'disabledTools'],
];
/** What clients keep in an entry for themselves. */
const CLIENTS_OWN =
  /^([$_/#].*|name|title|description|comment|note|icon|version|gallery|dev|source|timeout|trust|autoApprove|alwaysAllow|args|transportType)$/;
/** Without these the entry would reach its server as someone else. */
const UNSUPPORTED: Record<string, string> = {
  headersHelper: 'Write the entry as a command line of mcp-gangway, with --header-command',
  requestInit: 'Use "headers"',
};

const fieldNames = Object.keys(OPTION_NAMES).filter((option) => !option.startsWith('command.'));
const FIELD_NAMES = {
  ...Object.fromEntries([...fieldNames, ...KNOWN].map((option) => [option, `"${option.replace('=', '": "')}"`])),
  'oauth=false': '"oauth": false',
  'command.login': '"mcp-gangway login" with --config',
};

export const urlOf = (fields: Fields): unknown =>
  URL_FIELDS.map((field) => fields[field]).find((url) => url !== undefined && url !== null);

/** A slip in a field such as `readOnly` must not pass as a field of the client's. */
function vetFieldNames(fields: Fields): void {
  const lettersOf = (field: string) => field.toLowerCase().replace(/[\s_-]/g, '');
  for (const field of Object.keys(fields).filter((each) => !KNOWN.includes(each) && !CLIENTS_OWN.test(each))) {
    const shown = JSON.stringify(field.slice(0, 60));
    if (Object.hasOwn(UNSUPPORTED, field)) throw usageError(`${shown} is not supported. ${UNSUPPORTED[field]}.`);
    const meant = KNOWN.find((known) => distance(lettersOf(known), lettersOf(field)) <= Math.floor(known.length / 4));
    if (meant) throw usageError(`There is no field ${shown}. Did you mean "${meant}"?`);
    warn(`The field ${shown} is unknown, and has no effect.`);
  }
}

/** Fills in the variables of every string, and drops `null`, which editors write for "not set". */
function expanded(value: unknown, path: string): unknown {
  if (typeof value === 'string') return expand(`"${path}"`, value);
  if (Array.isArray(value)) return value.map((each) => expanded(each, path));
  if (!isObject(value)) return value ?? undefined;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, expanded(each, `${path}.${key}`)]));
}

/** A variable can only stand inside a string, so a number or a truth value may be written as one. */
function literal(value: unknown): unknown {
  return typeof value === 'string' && /^\s*(0|[1-9]\d*|true|false)\s*$/.test(value) ? JSON.parse(value) : value;
}

function headersOf(headers: unknown = {}, token: unknown = ''): Record<string, string> {
  const isText = (value: unknown) => typeof value !== 'object';
  if (!isObject(headers) || !Object.values(headers).every(isText))
    throw usageError('"headers" must be an object of names with text as their values.');
  if (typeof token !== 'string') throw usageError('"token" must be text.');
  const all = Object.entries(headers).map(([name, value]): [string, string] => [
    name.trim(),
    String(value ?? '').trim(),
  ]);
  for (const [name, value] of all) {
    const variable = /(?:^|\s)\$([A-Z_][A-Z\d_]*)$/.exec(value)?.[1];
    if (variable && process.env[variable])
      throw usageError(`"headers.${name}" needs braces around its variable: \${${variable}}.`);
  }
  return usableHeaders(all, token.trim() || undefined, '"token"');
}

/** Claude Code, Gemini CLI and Cursor name the client and the scopes in words of their own. */
function oauthOf(given: unknown): unknown {
  if (!isObject(given)) return given;
  const { enabled, CLIENT_ID, CLIENT_SECRET, clientId = CLIENT_ID, clientSecret = CLIENT_SECRET, ...rest } = given;
  const { scopes, authorizationUrl, tokenUrl, redirectUri, ...options } = rest;
  if (enabled === false) return false;
  if (authorizationUrl ?? tokenUrl ?? redirectUri)
    warn('"authorizationUrl", "tokenUrl" and "redirectUri" have no effect: the server names its provider.');
  const client = clientId === undefined ? undefined : { client_id: clientId, client_secret: clientSecret };
  return { client, scope: Array.isArray(scopes) ? scopes.join(' ') : scopes, ...options };
}

function globsOf(field: (name: string) => unknown, names: string[]): unknown[] | undefined {
  const given = names.filter((name) => field(name) !== undefined);
  const wrong = given.find((name) => !Array.isArray(field(name)));
  if (wrong) throw usageError(`"${wrong}" must be a list of names, such as ["get_*"].`);
  return given.length > 0 ? given.flatMap(field) : undefined;
}

function transportOf(field: (name: string) => unknown): BridgeOptions['transport'] {
  const name = field('transport') === undefined ? 'type' : 'transport';
  const text = String(field(name) ?? 'remote');
  return ['remote', 'url'].includes(text) ? undefined : choose(`"${name}"`, text, TRANSPORTS);
}

export function urlTarget(fields: Fields, context: Context): Target {
  vetFieldNames(fields);
  const url = urlOf(fields);
  if (typeof url !== 'string' || !url.trim()) throw usageError('It needs a "url", as text.');
  const field = (name: string) => expanded(fields[name], name);
  const store = field('store') === undefined ? [] : ['--store', choose('"store"', String(field('store')), STORES)];
  const target = targetFor(new Arguments(store), [url], context);
  const own = {
    ...Object.fromEntries(PLAIN_OPTIONS.map((name) => [name, literal(field(name))])),
    transport: transportOf(field),
    headers: headersOf(field('headers'), field('token')),
    oauth: oauthOf(field('oauth') ?? field('auth')),
    tools: globsOf(field, [field('tools') === undefined ? 'includeTools' : 'tools']),
    ignoreTools: globsOf(field, ['ignoreTools', 'excludeTools', 'disabledTools']),
    readOnly: literal(field('readOnly')),
    optionNames: FIELD_NAMES,
  };
  // The core checks the types, and names the field.
  return { ...target, options: withDefaults(target.options, own as unknown as BridgeOptions) };
}
