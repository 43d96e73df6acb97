// Answers in unusual wrappings, and calls whose answer can no longer come.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { sleep, until } from '../support/basics.mjs';
import { connected } from '../support/command.mjs';

const refusal = (x) => x.failure(-32602, 'No such city');

const RESULTS = {
  'that repeats its request': (x) => x.json(JSON.stringify({ ...x.message, ...JSON.parse(x.answer()), error: null })),
  'after a warning that the server printed': (x) => x.json(`<br />\n<b>Warning</b>: no key<br />\n${x.answer()}\n`),
};

const ERRORS = {
  'that repeats its request': (x) => x.json(JSON.stringify({ ...x.message, ...JSON.parse(refusal(x)) })),
  'in an event under a failing status': (x) =>
    x.send(400, `data: ping\n\nevent: message\ndata: ${refusal(x)}\n`, { 'content-type': 'text/event-stream' }),
  'under a failing status in a body that stays open': (x) => x.res.writeHead(400).write(refusal(x)),
};

async function calling(t, tool) {
  const { server, client } = await connected(t, [], { script: { tools: { tool } } });
  return { server, client, call: client.call('tool') };
}

/** A call whose question is before the client, in a response that stays open. */
async function asked(t) {
  const scene = await calling(t, (x) => x.stream().event({ id: 'question', method: 'roots/list' }));
  await until(() => scene.client.inbox[0]);
  return scene;
}

describe('unusual answers', { concurrency: 3 }, () => {
  for (const [name, tool] of Object.entries(RESULTS)) {
    test(`a result ${name} is delivered`, async (t) => {
      const { server, client, call } = await calling(t, tool);
      assert.deepEqual(await client.result(call), server.runOf(call).defaultResult);
      assert.deepEqual(client.inbox, []);
    });
  }

  for (const [name, tool] of Object.entries(ERRORS)) {
    test(`an error ${name} is delivered`, async (t) => {
      const { client, call } = await calling(t, tool);
      assert.deepEqual(await client.error(call), { code: -32602, message: 'No such city' });
    });
  }

  test('an envelope with neither result nor error ends its call, although the stream stays open', async (t) => {
    const { client, call } = await calling(t, (x) => x.stream().event({ id: x.message.id }));
    assert.equal((await client.error(call)).data.code, 'bad_response');
  });

  test('a 404 within a live session does not cast doubt on the URL', async (t) => {
    const { client, call } = await calling(t, (x) => x.send(404, 'No such city'));
    assert.match((await client.error(call)).message, /HTTP 404 \(No such city\)\.$/);
  });

  test('a call ends when its question is withdrawn with the session', async (t) => {
    const { server, client, call } = await asked(t);
    server.sessions.clear();
    await client.result(client.call());
    assert.equal((await client.error(call)).data.code, 'connection_lost');
    assert.equal(server.runs.length, 2);
  });

  test('a call ends when the reply to its question meets a lost session', async (t) => {
    const { server, client, call } = await asked(t);
    server.sessions.clear();
    client.respond('question', { roots: [] });
    assert.equal((await client.error(call)).data.code, 'connection_lost');
  });

  test('a call goes on when a live session has only forgotten its question', async (t) => {
    const { server, client, call } = await asked(t);
    server.intercept = (x) => x.message?.id === 'question' && (x.send(404), true);
    client.respond('question', { roots: [] });
    await until(() => server.log.some((x) => x.method === 'ping'));
    await sleep(1500);
    const run = server.runOf(call);
    await run.event(run.answer());
    await client.result(call);
  });
});
