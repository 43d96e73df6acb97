// Splits a user's options into the data that the core checks, and the functions that it can call.
import { optionName } from '../generated/gangway.js';
import { type GangwayError, invalidOption } from './errors.ts';
import type { Platform } from './platform.ts';
import { PersonService, type Services, sourceService, StoreService } from './services.ts';
import { memoryStore } from './stores.ts';
import type { BridgeOptions } from './types.ts';

/** Makes the error for an option, in the words of whoever will read it. */
type Invalid = (option: string, reason: string) => GangwayError;

export function requireFunctions(functions: Record<string, unknown>, invalid: Invalid): void {
  for (const [option, value] of Object.entries(functions)) {
    if (value !== undefined && typeof value !== 'function') throw invalid(option, 'expected a function');
  }
}

function requireMethods<T>(option: string, object: T | undefined, methods: (keyof T & string)[], invalid: Invalid) {
  const missing = object !== undefined && methods.find((method) => typeof object?.[method] !== 'function');
  if (missing) throw invalid(option, `it has no method "${missing}"`);
}

/** Refuses what JSON would silently drop, since a misspelt callback would otherwise go unnoticed. */
export function optionsJson(options: object, invalid: Invalid = invalidOption): string {
  const paths = new Map<unknown, string>();
  return JSON.stringify(options, function (this: unknown, key, value: unknown) {
    const option = [paths.get(this), key].filter(Boolean).join('.');
    if (typeof value === 'object') paths.set(value, option);
    if (typeof value === 'function') throw invalid(option, 'there is no such option that takes a function');
    if (typeof value === 'bigint' || typeof value === 'symbol') throw invalid(option, `it is a ${typeof value}`);
    return value;
  });
}

export function plainHeaders(
  headers: BridgeOptions['headers'] = {},
  invalid: Invalid = invalidOption,
): Record<string, string> {
  const isPair = (entry: unknown) => Array.isArray(entry) && typeof entry[1] === 'string';
  if (typeof headers === 'object' && headers !== null) {
    const entries = Symbol.iterator in headers ? [...headers] : Object.entries(headers);
    if (entries.every(isPair)) return Object.fromEntries(entries);
  }
  throw invalid('headers', 'expected names with text as their values');
}

function bearer(token: unknown): { Authorization: string } | undefined {
  return typeof token === 'string' && token.trim() ? { Authorization: `Bearer ${token.trim()}` } : undefined;
}

export function checkedNames(names: unknown): BridgeOptions['optionNames'] {
  if (names === undefined) return undefined;
  const entries = Object.entries(Object(names));
  if (typeof names !== 'object' || !entries.every(([, name]) => typeof name === 'string'))
    throw invalidOption('optionNames', 'expected names with text as their values');
  return names === null ? undefined : (Object.fromEntries(entries) as Record<string, string>);
}

/** `server` numbers one of several, from 1. */
export function prepare(platform: Platform, options: BridgeOptions, server = 0): { services: Services; json: string } {
  const optionNames = checkedNames(options?.optionNames);
  const named = (option: string) => optionName(option, optionNames);
  const invalid: Invalid = (option, reason) => invalidOption(option, reason, named(option));
  if (typeof options !== 'object' || !options?.url) throw invalid('url', 'it is required');
  const { headers, token, getHeaders, oauth, fetch, store, log, onEvent, signal, optionNames: _, ...data } = options;
  const { assertion, userAgent, ...oauthData } = (typeof oauth === 'object' && oauth) || {};
  requireFunctions({ getHeaders, fetch, log, onEvent, 'oauth.assertion': assertion }, invalid);
  if (signal && !(signal instanceof AbortSignal)) throw invalid('signal', 'expected an AbortSignal');
  if (!['undefined', 'boolean', 'object'].includes(typeof oauth) || Array.isArray(oauth))
    throw invalid('oauth', 'expected true, false or an object');
  requireMethods('store', store, ['get', 'set', 'delete'], invalid);
  requireMethods('oauth.userAgent', userAgent, ['prepare'], invalid);
  if (token !== undefined && getHeaders) throw invalid('token', `it excludes ${named('getHeaders')}`);
  if (token !== undefined && typeof token !== 'function' && !bearer(token))
    throw invalid('token', 'expected text or a function');
  const fixed = plainHeaders(headers, invalid);
  if (token && Object.keys(fixed).some((name) => name.toLowerCase() === 'authorization'))
    throw invalid('token', `it excludes an Authorization header in ${named('headers')}`);
  Object.assign(fixed, bearer(token));

  const agent = oauth ? (userAgent ?? platform.userAgent?.()) : undefined;
  const asJson = (value: unknown) =>
    typeof value === 'object' ? JSON.stringify(plainHeaders(value as BridgeOptions['headers'], invalid)) : value;
  const services: Services = {
    store: oauth || (store && server > 0) ? new StoreService(store ?? platform.store?.() ?? memoryStore()) : undefined,
    person: agent && new PersonService(agent),
    headers:
      typeof token === 'function'
        ? sourceService(named('token'), token, (value) => asJson(bearer(value)))
        : getHeaders && sourceService(named('getHeaders'), getHeaders, asJson),
    assertion: assertion && sourceService(named('oauth.assertion'), assertion),
    traits: { isObserved: !!onEvent, obeysCors: !!platform.cors, server, optionNames },
  };
  const checked = { ...data, url: String(data.url), headers: fixed, oauth: oauth ? oauthData : null };
  return { services, json: optionsJson(checked, invalid) };
}
