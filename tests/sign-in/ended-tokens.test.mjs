// Servers that answer a token which has ended with another status than 401.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { sleep } from '../support/basics.mjs';
import { protect } from './scene.mjs';

function refuseFirstToken(server, status, headers) {
  const { authorization } = server.runs[0].headers;
  server.intercept = (x) =>
    x.verb === 'POST' && x.headers.authorization === authorization && (x.send(status, '', headers), true);
}

/** A bridge whose token has expired, and whose grant is revoked. */
async function stranded(t, status) {
  const scene = await protect(t, { authority: { lifetime: 4 } });
  const sendTokens = scene.authority.sendTokens;
  scene.authority.sendTokens = (x, tokens) => {
    sendTokens(x, tokens);
    scene.authority.lifetime = 3600;
  };
  const client = await scene.user.join();
  refuseFirstToken(scene.server, status);
  scene.authority.grants.revoke();
  await sleep(4000);
  return { ...scene, client };
}

describe('a token that has ended', { concurrency: true }, () => {
  test('is refreshed after a 403 that calls it invalid', async (t) => {
    const { server, user } = await protect(t);
    const client = await user.join();
    refuseFirstToken(server, 403, { 'www-authenticate': 'Bearer error="invalid_token"' });
    await client.result(client.call());
    user.expectTabs(1, 'after a refresh');
  });

  test('and gets a 500 leads to a sign-in at the next start', async (t) => {
    const { user, client } = await stranded(t, 500);
    await client.quit();
    await user.join();
    user.expectTabs(2, 'after the new sign-in');
  });

  test('and gets a 500 fails that call, which is not repeated, and the next signs in', async (t) => {
    const { server, client } = await stranded(t, 500);
    const call = client.call();
    assert.equal((await client.error(call)).data.status, 500);
    await client.result(client.call());
    assert.equal(server.log.filter(({ nonce }) => nonce === call.nonce).length, 1);
  });

  test('and gets a bare 403 costs no call', async (t) => {
    const { client } = await stranded(t, 403);
    await client.result(client.call());
  });
});
