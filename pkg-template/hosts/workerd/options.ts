// Splits a gateway's options into the data that the core checks, and the functions that it can call.
import { invalidOption } from '../../core/errors.ts';
import { optionsJson, plainHeaders } from '../../core/options.ts';
import { AuthorizationServer } from './authorization-server.ts';
import type { GatewayOptions, LoginOptions, UpstreamOptions } from './types.ts';

/** The operator's functions, as `modules/gateway/src/operator.rs` imports them. Callers and results are JSON. */
export interface Operator {
  policy(caller: string): Promise<string>;
  isWithinRate(key: string): Promise<boolean>;
  allows(caller: string): Promise<boolean>;
  authorizationServer: AuthorizationServer | undefined;
}

function personalSignIn(option: string, oauth: NonNullable<UpstreamOptions['oauth']>): object {
  const { perUser, ...rest } = typeof oauth === 'object' ? oauth : { perUser: oauth === 'per-user' };
  if (perUser !== true) throw invalidOption(option, "expected 'per-user', or an object with `perUser: true`");
  return { ...rest, grant: 'browser' };
}

function loginData({ allow, keys, binding: _binding, ...rest }: LoginOptions): object {
  const rules = typeof allow === 'function' ? { isFunction: true } : allow === 'everyone' ? { everyone: true } : allow;
  // An unset variable must not drop a rule, and let more people in.
  const unset = Object.entries(rules ?? {}).find(([, rule]) => rule === undefined || rule === null);
  if (unset) throw invalidOption(`login.allow.${unset[0]}`, 'expected a list');
  return { ...rest, allow: rules ?? {}, keys: Array.isArray(keys) ? keys.filter(Boolean) : (keys ?? []) };
}

function serverData(option: string, server: UpstreamOptions | undefined): object {
  if (!server?.url) throw invalidOption(`${option}.url`, 'it is required');
  const { clientCredentials, oauth: personal, headers, ...relay } = server;
  if (personal && clientCredentials) throw invalidOption(`${option}.oauth`, 'it excludes `clientCredentials`');
  const { clientId, clientSecret, ...grant } = clientCredentials ?? {};
  const client = { client_id: clientId, client_secret: clientSecret };
  const shared = clientCredentials ? { ...grant, grant: 'client-credentials', client } : null;
  const oauth = personal ? personalSignIn(`${option}.oauth`, personal) : shared;
  return { ...relay, headers: plainHeaders(headers), oauth };
}

export function coreOptions(options: GatewayOptions): string {
  const {
    upstream,
    servers,
    login,
    mint,
    policy,
    rateLimit,
    binding: _binding,
    fetch: _fetch,
    log: _log,
    ...rest
  } = options;
  if (policy !== undefined && typeof policy !== 'function') throw invalidOption('policy', 'expected a function');
  if (servers && upstream) throw invalidOption('servers', 'it excludes `upstream`');
  if (Array.isArray(servers)) throw invalidOption('servers', 'expected an object that has each server under its name');
  // A binding that is misspelt or missing is undefined, which must not mean that there is no limit.
  if ('rateLimit' in options && typeof rateLimit?.limit !== 'function')
    throw invalidOption('rateLimit', 'expected a rate-limiting binding');
  return optionsJson({
    ...rest,
    upstream: servers ? undefined : serverData('upstream', upstream),
    // Pairs keep their order.
    servers: servers && Object.entries(servers).map(([name, server]) => [name, serverData(`servers.${name}`, server)]),
    // The secret of the previous key is unset except during a rotation.
    mint: mint && { ...mint, keys: mint.keys?.filter(Boolean) },
    hasRateLimit: rateLimit !== undefined,
    login: login && loginData(login),
    hasPolicy: policy !== undefined,
  });
}

export function operatorOf({ policy, rateLimit, login, path = '/mcp' }: GatewayOptions, env: object): Operator {
  return {
    authorizationServer: login && new AuthorizationServer(env, login.binding ?? 'OAUTH_KV', path),
    allows: async (caller) => typeof login?.allow === 'function' && (await login.allow(JSON.parse(caller))) === true,
    isWithinRate: async (key) => (await rateLimit?.limit({ key }))?.success !== false,
    async policy(caller) {
      const permissions = await policy?.(JSON.parse(caller));
      // As JSON, a Map or an Error would be an object that restricts nothing.
      if (permissions?.constructor !== Object) throw new Error('It returned no plain object.');
      return optionsJson(permissions);
    },
  };
}
