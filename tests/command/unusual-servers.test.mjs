// Servers that say in their own way that a session is lost, a stream cannot be resumed, or a transport is not theirs.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { SseServer } from '../acceptance/faults/lib/sse-server.mjs';
import { sleep, until } from '../support/basics.mjs';
import { connected, launch, openingError, scripted } from '../support/command.mjs';

const when = (applies, answer) => (x) => Boolean(applies(x)) && (answer(x), true);
const isResumption = (x) => x.headers['last-event-id'];

const LOSSES = {
  'a bare 401': (x) => x.send(401, 'Unauthorized: Session not found'),
  'a 401 that blames the token': (x) =>
    x.json(x.failure(-32000, 'Unauthorized: No valid session ID provided'), 401, {
      'www-authenticate': 'Bearer error="invalid_token"',
    }),
  'a 403': (x) => x.json(x.failure(-32001, 'Unknown Mcp-Session-Id'), 403),
  'a 404 about invalid params': (x) => x.json(x.failure(-32602, 'Invalid session ID'), 404),
  'a 410': (x) => x.send(410, 'Session expired'),
};

describe('unusual servers', { concurrency: 3 }, () => {
  for (const [name, refuse] of Object.entries(LOSSES)) {
    test(`a session that is lost with ${name} is replaced`, async (t) => {
      const { server, client } = await connected(t);
      await client.result(client.call());
      server.sessions.clear();
      server.intercept = when((x) => x.sessionId && !server.sessions.has(x.sessionId), refuse);
      await client.result(client.call());
      assert.equal(server.runs.length, 2);
    });
  }

  test("a 403 about a person's session loses none of ours", async (t) => {
    const { server, client } = await connected(t, [], {
      script: { tools: { shut: (x) => x.send(403, 'Session is read-only') } },
    });
    assert.equal((await client.error(client.call('shut'))).data.status, 403);
    assert.deepEqual([server.runs.length, server.sessions.size], [1, 1]);
  });

  test('a listening stream that cannot be resumed is opened anew', async (t) => {
    const { server } = await connected(t, [], { script: { intercept: when(isResumption, (x) => x.send(500)) } });
    const first = await until(() => server.streams[0]);
    await first.event({ method: 'notifications/tools/list_changed' }, 'forgotten');
    first.end();
    await until(() => server.streams[1], 'a new stream');
  });

  test("a call's stream is resumed after a 409 and a 429", async (t) => {
    const statuses = [409, 429];
    const { server, client } = await connected(t, [], {
      script: { tools: { polled: (x) => x.stream().end('id: 1\ndata:\n\n') } },
    });
    server.intercept = when(isResumption, (x) =>
      statuses.length ? x.send(statuses.shift()) : x.stream().event(server.runs[0].answer()),
    );
    await client.result(client.call('polled'));
  });

  for (const modern of [false, true]) {
    test(`an HTTP+SSE route that takes any verb is found for a ${modern ? 'modern' : 'handshake'} client`, async (t) => {
      const intercept = (x) => void (x.url.pathname === '/sse' && (x.verb = 'GET'));
      const client = Object.assign(launch(t, [(await scripted(t, { intercept }, SseServer)).url]), { modern });
      if (!modern) await client.handshake();
      await client.result(client.request('tools/list'));
    });
  }

  test('a stream that names no endpoint gives way to Streamable HTTP, or to its refusal', async (t) => {
    const server = await scripted(t, {
      intercept: when(
        (x) => x.verb === 'GET',
        (x) => x.stream(),
      ),
    });
    await launch(t, [server.url, '--transport', 'sse-first']).handshake();
    server.intercept = (x) => (x.verb === 'GET' ? x.stream() : x.send(400, 'No tenant'), true);
    assert.match((await openingError(launch(t, [server.url]))).message, /No tenant/);
  });

  test('sse-first comes back to a server that is slow to name its endpoint', async (t) => {
    const intercept = async (x) => {
      if (x.verb !== 'GET') return;
      x.stream();
      x.stream = () => x;
      await sleep(4000);
    };
    await launch(t, [(await scripted(t, { intercept }, SseServer)).url, '--transport', 'sse-first']).handshake();
  });

  test('a server hears of a malformed reply to its request', async (t) => {
    const ask = (x) => x.stream().event({ id: 'question', method: 'roots/list' });
    const { server, client } = await connected(t, [], { script: { tools: { ask } } });
    client.call('ask');
    await until(() => client.inbox[0]);
    client.write('{"jsonrpc":"2.0","id":"question","error":{"message":"no code"}}\n');
    const { message } = await until(() => server.log.find((x) => x.message?.id === 'question'));
    assert.equal(message.error.code, -32600);
  });
});
