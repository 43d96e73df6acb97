// An issuer of callers' tokens whose claims, algorithm and key a test can choose.
import { generateKeyPairSync } from 'node:crypto';
import { SignJWT } from 'jose';
import { serve, sleep } from '../support/basics.mjs';

const AUDIENCE = 'https://gateway.example/mcp';

export async function startIssuer(t) {
  let [pair, kid] = [undefined, 0];
  const { origin: url } = await serve(t, async (request, response) => {
    if (request.url === '/keys') issuer.keyRequests++;
    await Promise.all([sleep(issuer.delayMs), issuer.gate]);
    const keys = [{ kty: 'unknown' }, { ...pair.publicKey.export({ format: 'jwk' }), kid: `${kid}` }];
    response.end(JSON.stringify(request.url === '/keys' ? { keys } : { issuer: url, jwks_uri: `${url}/keys` }));
  });
  const issuer = {
    url,
    options: { issuer: url, audience: AUDIENCE },
    keyRequests: 0,
    delayMs: 0,
    rotate: () => ([pair, kid] = [generateKeyPairSync('rsa', { modulusLength: 2048 }), kid + 1]),
    claims: () => ({
      iss: url,
      aud: AUDIENCE,
      sub: 'someone',
      scope: 'read',
      exp: Math.floor(Date.now() / 1000) + 600,
    }),
    sign: (claims, alg = 'RS256', header = {}) =>
      new SignJWT({ ...issuer.claims(), ...claims })
        .setProtectedHeader({ alg, kid: `${kid}`, ...header })
        .sign(pair.privateKey, { crit: { extension: true } }),
  };
  issuer.rotate();
  return issuer;
}
