import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { install } from '../../scripts/tools.mjs';
import { at, CLI, finish, start, until } from '../support/basics.mjs';

install('examples');
const SERVER = at('examples', 'server.mjs');

async function startOpen(t) {
  const running = start(t, process.execPath, [SERVER], { env: { PORT: '0' } });
  return until(() => running.stdout.match(/http:\S+/)?.[0], 'the example server');
}

test('the demo shows a real exchange with the protected server', async (t) => {
  const { code, stdout, stderr } = await finish(t, process.execPath, [at('examples', 'demo.mjs')]);
  assert.equal(code, 0, stderr);
  assert.match(stderr, /token required/);
  assert.match(stdout, /You are demo, with the scopes: harbour\./);
  assert.match(stdout, /progress 1\/3[^]*All 3 crates are aboard/);
  assert.match(stdout, /Which vessel[^]*A berth for Petrel costs 105 euros/);
});

test('it refuses every token that `check` forges', async (t) => {
  const { code, stdout } = await finish(t, process.execPath, [CLI, 'check', '--json', '--', process.execPath, SERVER]);
  assert.equal(code, 0, stdout);
  const refusals = JSON.parse(stdout).steps.filter(({ name }) => name.startsWith('refuses'));
  assert.deepEqual(
    new Set(refusals.map(({ detail }) => detail)),
    new Set(['HTTP 401 over Streamable HTTP with initialize; HTTP 401 over 2026-07-28']),
  );
});

test('it does not start open when only some of the OAuth variables are set', async (t) => {
  const { code, stderr } = await finish(t, process.execPath, [SERVER], { env: { OAUTH_ISSUER: 'urn:issuer' } });
  assert.equal(code, 2);
  assert.match(stderr, /Set all of OAUTH_ISSUER/);
});

test('it serves both eras, and no web page', async (t) => {
  const url = await startOpen(t);
  for (const mode of ['legacy', { pin: '2026-07-28' }]) {
    const options = { capabilities: { elicitation: {} }, versionNegotiation: { mode } };
    const client = new Client({ name: 'test', version: '1' }, options);
    client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { vessel: 'Tern' } }));
    await client.connect(new StreamableHTTPClientTransport(new URL(url)));
    assert.equal(client.getNegotiatedProtocolVersion(), mode.pin ?? '2025-11-25');
    const { content } = await client.callTool({ name: 'quote_berth', arguments: {} });
    assert.equal(content[0].text, 'A berth for Tern costs 70 euros.');
    await client.close();
  }
  assert.equal((await fetch(url, { headers: { Origin: 'https://example.com' } })).status, 403);
});
