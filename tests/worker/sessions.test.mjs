import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sleep, until } from '../support/basics.mjs';
import { ERAS, startServer } from '../support/sdk.mjs';
import { answerOf, bearer, fronting, openSession, post, toolCall } from './scene.mjs';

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
