// What the server says passes as it is, and a server that is deployed anew is followed.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { until } from '../support/basics.mjs';
import { startPlainServer } from './plain-server.mjs';
import { answerOf, fronting, openSession, openSocket, postModern, request, toolCall } from './scene.mjs';

const OUR_CODES = ['timeout', 'unauthorized', 'connection_lost', 'too_many_calls', 'session_lost', 'http_status'];

/** Each way in, as a function from a request to its answer. */
async function everyPath(t, url) {
  const [session, socket] = [await openSession(url), await openSocket(t, url)];
  return {
    session: async (message) => answerOf(await session.send(message)),
    modern: async (message) => answerOf(await postModern(url, message)),
    socket: socket.ask,
  };
}

for (const [era, other] of [
  ['handshake', 'modern'],
  ['modern', 'handshake'],
]) {
  test(`a ${era} server's own error passes unchanged, whatever its data.code`, async (t) => {
    const fail = ({ message, refuse }) => refuse(message.params.arguments.status, message.params.arguments.error);
    const gateway = await fronting(t, await startPlainServer(t, era, { tools: { fail } }));
    for (const [path, ask] of Object.entries(await everyPath(t, gateway.url))) {
      for (const [index, code] of OUR_CODES.entries()) {
        const error = { code: -32603, message: 'Narrow the range', data: { code, status: 401, table: 'orders' } };
        const answer = await ask(toolCall('fail', { error, status: index % 2 ? 500 : 200 }));
        assert.deepEqual(answer.error, error, path);
      }
    }
    const lines = () => gateway.logs().filter(({ name }) => name === 'fail');
    await until(() => lines().length === 3 * OUR_CODES.length, 'the log');
    assert.deepEqual(new Set(lines().map(({ code }) => code)), new Set([-32603]));
  });

  test(`every caller follows a ${era} server into the other era and back`, async (t) => {
    const server = await startPlainServer(t, era);
    const gateway = await fronting(t, server);
    const paths = await everyPath(t, gateway.url);
    await paths.session(request('resources/subscribe', { uri: 'test://kept' }));
    const texts = [];
    async function assertServed(round) {
      for (const [path, ask] of Object.entries(paths)) {
        texts.push(`${path} ${round}`);
        const answer = await ask(toolCall('echo', { text: texts.at(-1) }));
        assert.equal(answer.result?.content[0].text ?? answer.error.message, texts.at(-1));
      }
    }
    await assertServed('before');
    for (const next of [other, era]) {
      server.redeploy(next);
      server.seen.length = 0;
      await assertServed(`first in ${next}`);
      await until(() => JSON.stringify(server.seen).includes('test://kept'), 'the subscription');
      server.seen.length = 0;
      await assertServed(`second in ${next}`);
      assert.ok(!server.seen.some(({ method }) => method === 'server/discover'), 'the era is remembered');
    }

    server.redeploy(other);
    await gateway.restart();
    delete paths.socket;
    await assertServed('after a restart');
    assert.deepEqual(server.runs, texts, 'each call ran once');
  });
}
