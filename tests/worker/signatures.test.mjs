// The gateway's check of signatures, against tokens that jose signed.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SignJWT } from 'jose';
import { KEY_PAIRS } from '../support/algorithms.mjs';
import { serve } from '../support/basics.mjs';
import { startServer } from '../support/sdk.mjs';
import { bearer, postModern, startGateway, toolCall } from './scene.mjs';

const DAMAGED_KEYS = {
  EdDSA: { kty: 'OKP', crv: 'Ed25519', x: 'AAAA' },
  ES256: { kty: 'EC', crv: 'P-256', x: '', y: 'AAAA' },
  RS256: { kty: 'RSA', n: '', e: 'AA' },
};

test('signatures', async (t) => {
  const keys = [
    ...Object.entries(KEY_PAIRS).map(([kid, { publicKey }]) => ({ ...publicKey.export({ format: 'jwk' }), kid })),
    ...Object.entries(DAMAGED_KEYS).map(([alg, key]) => ({ ...key, kid: `damaged ${alg}` })),
  ];
  const { origin } = await serve(t, (_, response) => response.end(JSON.stringify({ keys })));
  const jwt = { issuer: origin, audience: 'gateway', jwksUrl: origin, algorithms: Object.keys(KEY_PAIRS) };
  const { url } = await startGateway(t, { upstream: { url: (await startServer(t, 'modern')).url }, jwt });
  const sign = (alg, { kid = alg, sub = 'someone' } = {}) =>
    new SignJWT({ iss: origin, aud: 'gateway', sub })
      .setExpirationTime('10m')
      .setProtectedHeader({ alg, kid })
      .sign(KEY_PAIRS[alg].privateKey);
  const statusFor = async (token) => (await postModern(url, toolCall('read_note'), bearer(token))).status;

  for (const alg of jwt.algorithms) {
    await t.test(`${alg} passes whole, and not when cut or moved to other claims`, async () => {
      const token = await sign(alg);
      const [header, claims, signature] = token.split('.');
      const otherClaims = (await sign(alg, { sub: 'someone else' })).split('.')[1];
      assert.equal(await statusFor(token), 200);
      assert.equal(await statusFor([header, otherClaims, signature].join('.')), 401);
      for (const length of [0, 4, 80])
        assert.equal(await statusFor([header, claims, signature.slice(0, length)].join('.')), 401);
    });
  }

  await t.test('a key that is damaged, or of another kind, passes nothing', async () => {
    for (const alg of Object.keys(DAMAGED_KEYS)) {
      const others = keys.filter(({ kid }) => KEY_PAIRS[kid] !== KEY_PAIRS[alg]);
      for (const { kid } of others) assert.equal(await statusFor(await sign(alg, { kid })), 401, `${alg} by ${kid}`);
    }
  });
});
