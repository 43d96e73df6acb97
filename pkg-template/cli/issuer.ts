// The issuer that a server started by `run` or `check` is told to trust.
import { inCore } from '../core/errors.ts';
import { createCoreIssuer, generateKey } from '../core/issuer.ts';
import { tokenLifetime } from '../generated/gangway.js';
import type { Forgery } from '../generated/twins.ts';
import { listen } from '../system/listen.ts';
import { type Arguments, usageError } from './arguments.ts';
import { OPTION_NAMES } from './flags.ts';

export interface LocalIssuer {
  url: string;
  jwksUrl: string;
  /** `claims` are JSON. */
  mint(claims: string): Promise<string>;
  /** Tokens with those claims that are each wrong in one way. */
  forge(claims: string): Promise<Forgery[]>;
  close(): void;
}

export function lifetimeOf(args: Arguments): number {
  const ms = args.duration('token-ttl');
  return inCore(() => tokenLifetime(ms === undefined ? undefined : ms / 1000, OPTION_NAMES));
}

export function claimsOf(args: Arguments, aud: string): string {
  const scopes = (args.text('scope') ?? process.env['BRIDGE_SCOPES'] ?? '').split(/[\s,]+/).filter(Boolean);
  const extra = args.pairs('claim').map(([name, json]) => {
    if (name === 'exp') throw usageError('--claim cannot set exp, because tokens are renewed. Use --token-ttl.');
    try {
      return [name, JSON.parse(json)];
    } catch {
      throw usageError(`--claim ${name} needs a JSON value. Text takes quotes: --claim '${name}="text"'.`);
    }
  });
  const scope = scopes.join(' ') || undefined;
  return JSON.stringify({ aud, sub: args.text('subject'), scope, ...Object.fromEntries(extra) });
}

/** Listens at once, and makes its key meanwhile. It serves public documents only, and to no other host name. */
export async function startIssuer(ttlSeconds: number): Promise<LocalIssuer> {
  const key = generateKey();
  const { port, close } = await listen(0, '127.0.0.1', async ({ method, headers, url: path = '' }, response) => {
    const isForUs = ['127.0.0.1', 'localhost'].some((host) => headers.host === `${host}:${port}`);
    if (!isForUs) return void response.writeHead(403).end();
    const json = method === 'GET' || method === 'HEAD' ? (await issuer).document(path.replace(/\?.*/, '')) : undefined;
    response.writeHead(json ? 200 : 404, { 'content-type': 'application/json' }).end(json ?? '{}');
  });
  const url = `http://127.0.0.1:${port}`;
  const issuer = key.then((pem) => createCoreIssuer({ url, keys: [pem], ttlSeconds }));
  return {
    url,
    jwksUrl: `${url}/.well-known/jwks.json`,
    mint: (claims) => issuer.then((ready) => inCore(() => ready.mint(claims))),
    async forge(claims) {
      const [ready, stranger] = await Promise.all([issuer, createCoreIssuer({ url })]);
      return inCore(() => ready.forge(stranger, claims));
    },
    close,
  };
}
