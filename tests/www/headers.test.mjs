// Headers belong to one server, and move or vanish only in plain sight.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { freePort } from '../support/basics.mjs';
import { startMock, tool } from './mock-server.mjs';
import { startSite, visit } from './visitor.mjs';

const site = await startSite();

async function twoServers(t) {
  const [a, b] = await Promise.all([0, 1].map(() => startMock(t, { 'tools/list': { tools: [tool('echo')] } })));
  const user = await visit(t, site);
  const { page, button, connect, choose } = user;
  return {
    ...user,
    a,
    b,
    address: page.getByLabel('Server URL'),
    keptAside: page.getByRole('list', { name: 'Kept aside' }),
    async typeHeaders(lines) {
      await button('Options').click();
      await page.getByLabel('Headers').fill(lines);
    },
    /** Resolves to the tokens that a connection gives the server. */
    async tokensFor(server) {
      server.headers.length = 0;
      await connect(server.url);
      await choose('echo');
      await button('Disconnect').click();
      return [...new Set(server.headers.flatMap(({ authorization }) => authorization ?? []))];
    },
  };
}

test('a token typed for one address does not follow to the next', async (t) => {
  const { page, a, b, address, keptAside, button, typeHeaders, tokensFor } = await twoServers(t);
  await address.fill(a.url);
  await typeHeaders('Authorization: Bearer for-a');
  await page.getByRole('group', { name: `Options for ${a.origin} only` }).waitFor();
  assert.deepEqual(await tokensFor(b), []);
  await keptAside.getByText(`Authorization: entered for ${a.origin}`).waitFor();

  await address.fill(a.url);
  await button(`Use for ${a.origin}`).click();
  assert.deepEqual(await tokensFor(a), ['Bearer for-a']);
  assert.deepEqual(await tokensFor(b), []);
  await keptAside.getByText(`Authorization: kept for ${a.origin} only`).waitFor();
  await button('Forget').click();
  assert.deepEqual(await tokensFor(a), []);
});

test('a token typed before its address is not kept for the last server', async (t) => {
  const { a, b, address, button, typeHeaders, tokensFor } = await twoServers(t);
  await address.fill(b.url);
  await typeHeaders('Authorization: Bearer for-b');
  assert.deepEqual(await tokensFor(b), ['Bearer for-b']);
  await typeHeaders('Authorization: Bearer for-a');
  await address.fill(a.url);
  assert.deepEqual(await tokensFor(b), ['Bearer for-b']);
  await address.fill(a.url);
  await button(`Use for ${a.origin}`).first().click();
  assert.deepEqual([await tokensFor(a), await tokensFor(b)], [['Bearer for-a'], ['Bearer for-b']]);
});

test('correcting a port offers the headers, and a reload says that they are gone', async (t) => {
  const { page, a, address, keptAside, button, connect, alert, typeHeaders, tokensFor } = await twoServers(t);
  await address.fill(`127.0.0.1:${await freePort()}/mcp`);
  await typeHeaders('Authorization: Bearer for-a');
  await connect();
  await alert('could not be reached');
  await address.fill(a.url);
  await button(`Use for ${a.origin}`).click();
  assert.deepEqual(await tokensFor(a), ['Bearer for-a']);

  assert.doesNotMatch(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage, location])), /for-a/);
  await page.reload();
  await keptAside.getByText(`A reload drops headers. Enter those for ${a.origin} again`).waitFor();
  assert.equal(await address.inputValue(), a.url);
});
