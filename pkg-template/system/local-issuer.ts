// The issuer that a server of our own is told to trust.
import { inCore } from '../core/errors.ts';
import { createCoreIssuer, generateKey } from '../core/issuer.ts';
import type { Forgery } from '../generated/twins.ts';
import { listen } from './listen.ts';

export interface LocalIssuer {
  url: string;
  jwksUrl: string;
  /** `claims` are JSON. */
  mint(claims: string): Promise<string>;
  /** Tokens with those claims that are each wrong in one way. */
  forge(claims: string): Promise<Forgery[]>;
  close(): void;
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
