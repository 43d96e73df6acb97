import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ModernServer } from '../acceptance/faults/lib/modern-server.mjs';
import { until } from '../support/basics.mjs';
import { launch, scripted } from '../support/command.mjs';
import { CHECKS, connectStdio, startServer } from '../support/sdk.mjs';
import { HANDSHAKE_REVISIONS, MODERN, schemaOf } from './schemas.mjs';

test('the schemas refuse what the other era would send', () => {
  const list = { jsonrpc: '2.0', id: 1, result: { tools: [] } };
  schemaOf('2025-11-25')(list, 'tools/list');
  assert.throws(() => schemaOf(MODERN)(list, 'tools/list'), /resultType|cacheScope/);
  assert.throws(() => schemaOf(MODERN)({ jsonrpc: '2.0', id: 1, method: 'ping' }), /not part of/);
});

for (const [clientEra, serverEra] of [
  ['handshake', 'modern'],
  ['modern', 'handshake'],
]) {
  test(`all that a ${clientEra} client and a ${serverEra} server receive is valid in their own revisions`, async (t) => {
    const server = await startServer(t, serverEra);
    const peer = await connectStdio(t, clientEra, [server.url, '--protocol', 'auto']);
    for (const check of Object.values(CHECKS)) await check(peer, server);
    const [forClient, forServer] = [clientEra, serverEra].map((era) =>
      schemaOf(era === 'modern' ? MODERN : '2025-11-25'),
    );

    const methodOf = (id) => peer.sent.find((message) => message.id === id && message.method)?.method;
    for (const message of peer.received) forClient(message, methodOf(message.id));
    // What comes before the last `initialize` are the probes that tell the eras apart.
    const translated = server.received.slice(
      Math.max(
        0,
        server.received.findLastIndex(({ method }) => method === 'initialize'),
      ),
    );
    const questions = ['elicitation/create', 'sampling/createMessage', 'roots/list'];
    for (const message of translated) forServer(message, message.result && questions.shift());
    assert(peer.received.length > 10 && translated.length > 10);
  });
}

const LINK = { type: 'resource_link', uri: 'test://note', name: 'note' };
const MODERN_RESULTS = {
  'tools/list': {
    tools: [{ name: 'count', inputSchema: { type: 'object' }, outputSchema: { type: 'array' } }],
    ttlMs: 0,
    cacheScope: 'public',
  },
  'tools/call': { content: [LINK], structuredContent: [1, 2] },
  'prompts/get': { messages: [{ role: 'user', content: LINK }] },
};

for (const revision of HANDSHAKE_REVISIONS) {
  test(`a ${revision} client gets modern results in shapes that it knows`, async (t) => {
    const result = (method) => ({ resultType: 'complete', ...MODERN_RESULTS[method] });
    const intercept = (x) => x.method in MODERN_RESULTS && (x.json(x.answer(result(x.method))), true);
    const client = launch(t, [(await scripted(t, { intercept }, ModernServer)).url]);
    assert.equal((await client.handshake({ protocolVersion: revision })).protocolVersion, revision);
    for (const method of [...Object.keys(MODERN_RESULTS), 'ping']) {
      await client.result(client.request(method, { name: 'count' }));
    }
    const check = schemaOf(revision);
    for (const { method, answers } of client.requests.values()) check(answers[0].message, method);
    assert.equal((await client.result(client.call('count'))).content.at(-1).text, '[1,2]');
  });
}

test('what the bridge itself says to a modern client is valid', async (t) => {
  const client = launch(t, [(await startServer(t, 'handshake')).url, '--protocol', 'auto']);
  client.modern = true;
  await client.result(client.request('server/discover'));
  const listen = client.request('subscriptions/listen', { notifications: { toolsListChanged: true } });
  await until(() => client.inbox.length, 'the acknowledgement');
  client.closeStdin();
  await client.result(listen);
  const check = schemaOf(MODERN);
  check(client.inbox[0]);
  for (const { method, answers } of client.requests.values()) check(answers[0].message, method);
});
