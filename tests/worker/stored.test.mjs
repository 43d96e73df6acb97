// `format-1/` holds what version 0.1.0 stored for a session with a server of each era. Never make them anew.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { at, until } from '../support/basics.mjs';
import { startPlainServer } from './plain-server.mjs';
import { answerOf, bearer, fronting, post, toolCall } from './scene.mjs';

const URIS = ['test://one', 'test://twö'];

async function openStored(t, server, file) {
  const { sessionId, object, storage } = JSON.parse(readFileSync(at('tests', 'worker', 'format-1', file), 'utf8'));
  const gateway = await fronting(t, server, {}, 'stored-entry.mjs');
  await fetch(`${gateway.origin}/?object=${object}`, { method: 'PUT', body: JSON.stringify(storage) });
  const headers = { ...bearer(), 'mcp-session-id': sessionId, 'mcp-protocol-version': '2025-11-25' };
  return async (text) => {
    const { result } = await answerOf(await post(gateway.url, toolCall('echo', { text }), headers));
    assert.equal(result.content[0].text, text);
    return server.seen.findLast(({ method }) => method === 'tools/call');
  };
}

test('a plain session of format 1 opens with its id, cookies, log level and subscriptions', async (t) => {
  const server = await startPlainServer(t, 'handshake');
  server.sessions.add('session-1');
  const echo = await openStored(t, server, 'plain.json');
  const sent = (wanted) => server.seen.filter(({ method }) => method === wanted).map(({ params }) => params);
  const { headers } = await echo('carries on');
  assert.deepEqual([headers['mcp-session-id'], headers.cookie], ['session-1', 'backend=seven']);
  assert.deepEqual(sent('initialize'), []);

  server.redeploy('handshake');
  await echo('in a new session');
  assert.deepEqual(sent('initialize')[0].clientInfo, { name: 'x', version: '1' });
  assert.deepEqual(sent('logging/setLevel'), [{ level: 'warning' }]);
  assert.deepEqual(new Set(sent('resources/subscribe').map(({ uri }) => uri)), new Set(URIS));
});

test('a translated session of format 1 opens with its client, cookies, log level and subscriptions', async (t) => {
  const server = await startPlainServer(t, 'modern');
  const echo = await openStored(t, server, 'translated.json');
  const { headers, params } = await echo('carries on');
  assert.equal(headers.cookie, 'backend=seven');
  assert.equal(params._meta['io.modelcontextprotocol/logLevel'], 'warning');
  assert.deepEqual(params._meta['io.modelcontextprotocol/clientInfo'], { name: 'x', version: '1' });
  const listen = await until(() => server.seen.find(({ method }) => method === 'subscriptions/listen'), 'the stream');
  assert.deepEqual(listen.params.notifications, { toolsListChanged: true, resourceSubscriptions: URIS });
});
