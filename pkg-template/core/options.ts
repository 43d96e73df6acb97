// Splits a user's options into the data that the core checks, and the functions that it can call.
import type { Service, Surroundings } from './driver.ts';
import { GangwayError, invalidOption, messageOf } from './errors.ts';
import { fetchClient } from './http.ts';
import type { Platform } from './platform.ts';
import { lockInProcess, memoryStore } from './stores.ts';
import type { BridgeOptions, Landing, Store, UserAgent, Visit } from './types.ts';

export interface Prepared {
  surroundings: Surroundings;
  /** Which optional services there are, as JSON. */
  offer: string;
  json: string;
}

function requireFunctions(functions: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(functions)) {
    if (value !== undefined && typeof value !== 'function') throw invalidOption(name, 'expected a function');
  }
}

function requireMethods<T>(name: string, object: T | undefined, methods: (keyof T & string)[]): void {
  const missing = object !== undefined && methods.find((method) => typeof object?.[method] !== 'function');
  if (missing) throw invalidOption(name, `it has no method "${missing}"`);
}

/** Refuses what JSON would silently drop, since a misspelt callback would otherwise go unnoticed. */
export function optionsJson(options: object): string {
  return JSON.stringify(options, (name, value: unknown) => {
    if (typeof value === 'function') throw invalidOption(name, 'there is no such option that takes a function');
    if (typeof value === 'bigint' || typeof value === 'symbol') throw invalidOption(name, `it is a ${typeof value}`);
    return value;
  });
}

/** The core takes host names in Punycode. Any other URL stays as typed, since the callback port is derived from it. */
const withAsciiHost = (url: string) =>
  /^[^/]*\/\/[^/]*[^ -~]/.test(url) && URL.canParse(url) ? new URL(url).href : url;

export function plainHeaders(headers: BridgeOptions['headers'] = {}): Record<string, string> {
  const isPair = (entry: unknown) => Array.isArray(entry) && typeof entry[1] === 'string';
  if (typeof headers === 'object' && headers !== null) {
    const entries = Symbol.iterator in headers ? [...headers] : Object.entries(headers);
    if (entries.every(isPair)) return Object.fromEntries(entries);
  }
  throw invalidOption('headers', 'expected names with text as their values');
}

function bearer(token: unknown): { Authorization: string } | undefined {
  return typeof token === 'string' && token.trim() ? { Authorization: `Bearer ${token.trim()}` } : undefined;
}

function storeServices(store: Store): Record<string, Service> {
  const service = (run: Service['run']): Service => ({ failure: 'store_failed', run });
  return {
    get: service((_, key: string) => store.get(key)),
    set: service(async (_, key: string, record: string) => void (await store.set(key, record))),
    delete: service(async (_, key: string) => void (await store.delete(key))),
    setAside: service(async (_, key: string) => void (await store.setAside?.(key))),
    lock: service(
      async (signal, key: string) => void (await (store.lock?.(key, signal) ?? lockInProcess(store, key, signal))),
    ),
  };
}

function personServices(agent: UserAgent): Record<string, Service> {
  const service = (run: Service['run']): Service => ({ failure: 'sign_in_failed', run });
  let visit: Visit | undefined;
  return {
    prepare: service(async (signal, ports: number[]) => {
      visit = await agent.prepare(ports, signal);
      return [visit.redirectUri, visit.leavesPage ?? false];
    }),
    open: service(async (_, url: string) => void (await visit?.open(url))),
    nextReturn: service(() => visit?.nextReturn()),
    land: service(async (_, landing: Landing) => void (await visit?.land?.(landing))),
    returned: service(() => agent.returned?.()),
  };
}

function textService(
  name: string,
  read: (signal: AbortSignal) => unknown,
  format = (value: unknown) => value,
): Service {
  return {
    failure: 'credential_failed',
    async run(signal) {
      try {
        const text = format(await read(signal));
        if (typeof text !== 'string') throw new Error('it returned no text');
        return text;
      } catch (error) {
        throw error instanceof GangwayError && error.code !== 'invalid_option'
          ? error
          : new Error(`The \`${name}\` function failed: ${messageOf(error)}`);
      }
    },
  };
}

export function prepare(platform: Platform, options: BridgeOptions): Prepared {
  if (typeof options !== 'object' || !options?.url) throw invalidOption('url', 'it is required');
  const { headers, token, getHeaders, oauth, fetch, store, log, onEvent, signal, optionNames, ...data } = options;
  const { assertion, userAgent, ...oauthData } = (typeof oauth === 'object' && oauth) || {};
  requireFunctions({ getHeaders, fetch, log, onEvent, 'oauth.assertion': assertion });
  if (signal && !(signal instanceof AbortSignal)) throw invalidOption('signal', 'expected an AbortSignal');
  if (!['undefined', 'boolean', 'object'].includes(typeof oauth) || Array.isArray(oauth))
    throw invalidOption('oauth', 'expected true, false or an object');
  if (optionNames !== undefined && !Object.values(Object(optionNames)).every((name) => typeof name === 'string'))
    throw invalidOption('optionNames', 'expected names with text as their values');
  requireMethods('store', store, ['get', 'set', 'delete']);
  requireMethods('oauth.userAgent', userAgent, ['prepare']);
  if (token !== undefined && getHeaders) throw invalidOption('token', 'it excludes `getHeaders`');
  if (token !== undefined && typeof token !== 'function' && !bearer(token))
    throw invalidOption('token', 'expected text or a function');
  const fixed = plainHeaders(headers);
  if (token && Object.keys(fixed).some((name) => name.toLowerCase() === 'authorization'))
    throw invalidOption('token', 'it excludes an Authorization header in `headers`');
  Object.assign(fixed, bearer(token));

  const agent = oauth ? (userAgent ?? platform.userAgent?.()) : undefined;
  const services = {
    ...(oauth && storeServices(store ?? platform.store?.() ?? memoryStore())),
    ...(agent && personServices(agent)),
  } as Record<string, Service>;
  const asJson = (value: unknown) =>
    typeof value === 'object' ? JSON.stringify(plainHeaders(value as BridgeOptions['headers'])) : value;
  const asBearer = (value: unknown) => asJson(bearer(value));
  if (getHeaders) services['headers'] = textService('getHeaders', getHeaders, asJson);
  if (typeof token === 'function') services['headers'] = textService('token', token, asBearer);
  if (assertion) services['assertion'] = textService('oauth.assertion', assertion);

  const offer = {
    person: !!agent,
    headers: 'headers' in services,
    assertion: !!assertion,
    events: !!onEvent,
    cors: !!platform.cors,
    optionNames,
  };
  const json = optionsJson({
    ...data,
    url: withAsciiHost(String(data.url)),
    headers: fixed,
    oauth: oauth ? oauthData : null,
  });
  const http = fetch ? fetchClient(fetch, platform.explain) : platform.http();
  return {
    surroundings: { http, services, ...(log && { log }), ...(onEvent && { onEvent }) },
    offer: JSON.stringify(offer),
    json,
  };
}
