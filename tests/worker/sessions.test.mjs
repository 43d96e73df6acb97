import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sleep, until } from '../support/basics.mjs';
import { ERAS, startServer } from '../support/sdk.mjs';
import { answerOf, bearer, fronting, initialize, openSession, post, toolCall } from './scene.mjs';

for (const era of ERAS) {
  test(`a session with a ${era} server survives a restart, and ends when it is deleted`, async (t) => {
    const server = await startServer(t, era);
    const gateway = await fronting(t, server);
    const session = await openSession(gateway.url);
    assert.match(session.id, /^[\w-]{43}$/);
    assert.equal(await session.echo('before'), 'before');
    await gateway.restart();
    assert.equal(await session.echo('after'), 'after');
    if (era === 'handshake') assert.equal(server.received.filter(({ method }) => method === 'initialize').length, 1);

    assert.equal((await fetch(gateway.url, { method: 'DELETE', headers: session.headers })).status, 200);
    assert.equal((await session.send(toolCall('echo'))).status, 404);
    assert.equal(server.sessions?.size ?? 0, 0);
    assert.equal((await post(gateway.url, toolCall('echo'), { ...bearer(), 'mcp-session-id': 'guess' })).status, 404);
  });
}

test('an idle session expires, upstream too', async (t) => {
  const server = await startServer(t, 'handshake');
  const gateway = await fronting(t, server, { idleTimeoutMs: 3000 });
  const session = await openSession(gateway.url);
  assert.equal(server.sessions.size, 1);
  await until(() => server.sessions.size === 0, 'the expiry');
  assert.equal((await session.send(toolCall('echo'))).status, 404);
});

test('a call that nobody waits for does not keep its session for ever', async (t) => {
  const server = await startServer(t, 'handshake');
  const session = await openSession((await fronting(t, server, { idleTimeoutMs: 3000 })).url);
  const controller = new AbortController();
  session.send(toolCall('wait'), { signal: controller.signal }).catch(() => {});
  await until(() => server.waits === 1, 'the call to start');
  await sleep(4000);
  assert.equal(server.sessions.size, 1, 'a client that waits keeps it');
  controller.abort();
  await until(() => server.sessions.size === 0, 'the expiry', 40_000);
});

test('only an initialize that succeeds, and can be stored, gets a session id', async (t) => {
  const state = { isDown: false };
  const guard = (_, response) => state.isDown && response.writeHead(503).end();
  const { url } = await fronting(t, await startServer(t, 'handshake', { guard }));
  const large = initialize();
  large.params.clientInfo.title = 'x'.repeat(3 << 20);
  const refusal = await post(url, large);
  assert.deepEqual([refusal.status, refusal.headers.get('mcp-session-id')], [413, null]);
  state.isDown = true;
  const failure = await post(url, initialize());
  assert.ok((await answerOf(failure)).error);
  assert.equal(failure.headers.get('mcp-session-id'), null);
});

test('a session refuses an unknown revision with 400, whatever the request', async (t) => {
  const { url } = await fronting(t, await startServer(t, 'handshake'));
  const session = await openSession(url);
  for (const version of ['1999-01-01', '2999-01-01', 'nonsense']) {
    const headers = { ...session.headers, 'mcp-protocol-version': version };
    const responses = [
      await post(url, toolCall('echo'), headers),
      await post(url, { jsonrpc: '2.0', method: 'notifications/roots/list_changed' }, headers),
      await post(url, { jsonrpc: '2.0', id: 1, result: {} }, headers),
      await fetch(url, { headers }),
      await fetch(url, { method: 'DELETE', headers }),
    ];
    assert.deepEqual(
      responses.map(({ status }) => status),
      Array(5).fill(400),
    );
  }
});

test('a page can read why its object failed', async (t) => {
  const origin = 'https://app.example';
  const { url } = await fronting(t, await startServer(t, 'modern'), { origins: [origin] }, 'failing-entry.mjs');
  const response = await post(url, initialize(), { ...bearer(), origin });
  assert.deepEqual([response.status, response.headers.get('access-control-allow-origin')], [502, origin]);
  assert.equal((await answerOf(response)).error.data.code, 'connection_lost');
});

test('a session does not follow a change of configuration to another server', async (t) => {
  const [first, second] = [await startServer(t, 'handshake'), await startServer(t, 'handshake')];
  const gateway = await fronting(t, first);
  const session = await openSession(gateway.url);
  await gateway.restart({ allowAnonymous: true, upstream: { url: second.url } });
  assert.equal((await session.send(toolCall('echo'))).status, 404);
  assert.deepEqual(second.received, []);
});

test('500 sessions at once get their own answers, through disconnects and a restart', async (t) => {
  const server = await startServer(t, 'handshake');
  const gateway = await fronting(t, server);
  const sessions = await Promise.all(Array.from({ length: 500 }, () => openSession(gateway.url)));
  assert.equal(new Set(sessions.map(({ id }) => id)).size, 500);

  /** Every session uses the same ids. Resolves to whether the call was answered. */
  async function attempt(session, round, signal) {
    const text = `${session.id} ${round}`;
    const call = { ...toolCall('echo', { text }), id: round };
    const answer = await session
      .send(call, { signal })
      .then(answerOf)
      .catch(() => undefined);
    if (answer) assert.deepEqual([answer.id, answer.result?.content[0].text ?? answer.error], [round, text]);
    return answer !== undefined;
  }
  const everyone = (round, signalFor) =>
    Promise.all(sessions.map((it, index) => attempt(it, round, signalFor?.(index))));

  const steady = await everyone(1, (index) => (index % 5 === 0 ? AbortSignal.timeout(index) : undefined));
  assert.ok(steady.every((isAnswered, index) => isAnswered || index % 5 === 0));

  const [before, interrupted] = [server.calls.length, everyone(2)];
  await until(() => server.calls.length > before + 50, 'calls to be under way');
  await gateway.restart();
  await interrupted;
  // Lets the client notice that its idle connections have died.
  await sleep(200);

  assert.ok((await everyone(3)).every(Boolean));
  assert.equal(server.sessions.size, 500);
  const texts = server.received.flatMap(({ params }) => params?.arguments?.text ?? []);
  assert.equal(new Set(texts).size, texts.length, 'no call ran twice');
});
