// A key in the URL's path is a credential, although a sign-in must name the whole URL as its resource.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { decodeJwt } from 'jose';
import { promptOf, protect } from './scene.mjs';

const KEY = 'k3Yx9QpLw2Zr';
const keyed = (t, script) => protect(t, { server: { path: `/hooks/${KEY}/mcp` }, ...script });
const assertClean = (text) => assert.ok(!text.includes(KEY), text);

test('a sign-in gets the whole resource, through a printed link that holds no key', async (t) => {
  const { server, authority, user } = await keyed(t, { args: ['--no-browser', '--debug', '--dpop'] });
  const client = user.bridge();
  const handshake = client.handshake();
  await user.browser.visit(await promptOf(client.bridge));
  await handshake;
  await client.result(client.call());
  for (const step of ['authorize', 'token']) assert.equal(authority.seen(step)[0].fields.resource, server.url);

  server.refuse('refused', (x) => x.send(502, `Cannot POST ${x.url.pathname}`));
  assertClean(JSON.stringify(await client.error(client.call('refused'))));
  assertClean(client.bridge.stderr);
  assert.match(client.bridge.stderr, /DPoP was asked for, but .* is not bound/);
  for (const words of [['status'], ['status', '--json'], ['check'], ['check', '--json']])
    assertClean(JSON.stringify(await user.run(...words)));
  const { path } = await user.status();
  assert.equal(JSON.parse(readFileSync(path, 'utf8')).server, `${server.origin}/hooks/[redacted]/mcp`);
});

test('a DPoP proof names the whole URL', async (t) => {
  const sendTokens = (x, tokens) => x.json(JSON.stringify({ ...tokens, token_type: 'DPoP' }));
  const { server, user } = await keyed(t, { args: ['--dpop'], authority: { sendTokens } });
  const refusal = await user.refusal();
  assert.match(refusal, /Leave out --dpop/);
  assertClean(refusal);
  assert.equal(decodeJwt(server.log.find((x) => x.headers.dpop).headers.dpop).htu, server.url);
});
