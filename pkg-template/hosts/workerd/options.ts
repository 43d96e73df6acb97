// Splits a gateway's options into the data that the core checks, and the functions that it can call.
import { invalidOption } from '../../core/errors.ts';
import { optionsJson, plainHeaders } from '../../core/options.ts';
import type { GatewayOptions, UpstreamOptions } from './types.ts';

/** The operator's functions, as `modules/gateway/src/operator.rs` imports them. Callers and results are JSON. */
export interface Operator {
  policy(caller: string): Promise<string>;
  isWithinRate(key: string): Promise<boolean>;
}

function serverData(option: string, server: UpstreamOptions | undefined): object {
  if (!server?.url) throw invalidOption(`${option}.url`, 'it is required');
  const { clientCredentials, headers, ...relay } = server;
  const { clientId, clientSecret, ...grant } = clientCredentials ?? {};
  const client = { client_id: clientId, client_secret: clientSecret };
  const oauth = clientCredentials ? { ...grant, grant: 'client-credentials', client } : null;
  return { ...relay, headers: plainHeaders(headers), oauth };
}

export function coreOptions(options: GatewayOptions): string {
  const { upstream, servers, mint, policy, rateLimit, binding: _binding, fetch: _fetch, log: _log, ...rest } = options;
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
    hasPolicy: policy !== undefined,
  });
}

export function operatorOf({ policy, rateLimit }: GatewayOptions): Operator {
  return {
    isWithinRate: async (key) => (await rateLimit?.limit({ key }))?.success !== false,
    async policy(caller) {
      const permissions = await policy?.(JSON.parse(caller));
      // As JSON, a Map or an Error would be an object that restricts nothing.
      if (permissions?.constructor !== Object) throw new Error('It returned no plain object.');
      return optionsJson(permissions);
    },
  };
}
