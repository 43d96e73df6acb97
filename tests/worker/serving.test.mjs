import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { WebSocket } from 'ws';
import { sleep, until } from '../support/basics.mjs';
import { ERAS, connectHttp, exercise, startServer } from '../support/sdk.mjs';
import {
  TOKEN,
  answerOf,
  bearer,
  fronting,
  initialize,
  openSession,
  post,
  postModern,
  request,
  toolCall,
} from './scene.mjs';

for (const serverEra of ERAS) {
  test(`in front of a ${serverEra} server`, async (t) => {
    const server = await startServer(t, serverEra);
    const gateway = await fronting(t, server);
    for (const clientEra of ERAS) {
      await t.test(`the SDK's ${clientEra} client works`, async (t) => {
        await exercise(t, await connectHttp(t, clientEra, gateway.url, { headers: bearer() }), server);
      });
    }

    await t.test('a modern client that goes away cancels its call', async () => {
      const [{ waits, cancellations }, controller] = [server, new AbortController()];
      postModern(gateway.url, toolCall('wait'), bearer(), { signal: controller.signal }).catch(() => {});
      await until(() => server.waits > waits, 'the call to start');
      controller.abort();
      await until(() => server.cancellations > cancellations, 'the cancellation');
    });

    await t.test('a handshake-era client that goes away cancels nothing', async () => {
      const [{ waits, cancellations }, controller] = [server, new AbortController()];
      const [session, call] = [await openSession(gateway.url), toolCall('wait')];
      session.send(call, { signal: controller.signal }).catch(() => {});
      await until(() => server.waits > waits, 'the call to start');
      controller.abort();
      await sleep(500);
      assert.equal(await session.echo('still here'), 'still here');
      assert.equal(server.cancellations, cancellations);
      await session.send({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: call.id } });
      await until(() => server.cancellations > cancellations, 'the cancellation');
    });

    await t.test('a WebSocket is a port, let in by subprotocol and never by URL', async () => {
      const address = gateway.url.replace('http', 'ws');
      const [refusal] = await once(new WebSocket(`${address}?access_token=${encodeURIComponent(TOKEN)}`), 'error');
      assert.match(refusal.message, /401/);
      const socket = new WebSocket(address, ['mcp', `bearer.${encodeURIComponent(TOKEN)}`]);
      await once(socket, 'open');
      assert.equal(socket.protocol, 'mcp');
      const ask = async (text) => (socket.send(text), JSON.parse((await once(socket, 'message'))[0]));
      assert.ok((await ask(JSON.stringify(initialize()))).result.capabilities.tools);
      socket.send('{"jsonrpc":"2.0","method":"notifications/initialized"}');
      assert.equal((await ask('{broken')).error.code, -32700);
      assert.equal((await ask(JSON.stringify(toolCall('echo', { text: 'é' }), null, 2))).result.content[0].text, 'é');
      const { waits, cancellations } = server;
      socket.send(JSON.stringify(toolCall('wait')));
      await until(() => server.waits > waits, 'the call to start');
      socket.close();
      await until(() => server.cancellations > cancellations, 'the call to be released');
    });

    await t.test('each call has one line in the log, without its arguments or any secret', async () => {
      const lines = () => gateway.logs().filter(({ name }) => name === 'read_note');
      await answerOf(await postModern(gateway.url, toolCall('read_note', { text: 'private words' })));
      await until(() => lines().length > 0, 'the line');
      assert.deepEqual(
        lines().map(({ type, method, outcome }) => ({ type, method, outcome })),
        [{ type: 'call', method: 'tools/call', outcome: 'ok' }],
      );
      assert.doesNotMatch(gateway.output(), /private words|shared.secret|Uncaught|panicked/);
    });
  });

  test(`tool policy holds on every path to a ${serverEra} server, also before any listing`, async (t) => {
    const server = await startServer(t, serverEra);
    const gateway = await fronting(t, server, { upstream: { readOnly: true } });
    for (const send of [(message) => postModern(gateway.url, message), (await openSession(gateway.url)).send]) {
      assert.equal((await answerOf(await send(toolCall('delete_note')))).error.data.code, 'tool_hidden');
      assert.equal((await answerOf(await send(toolCall('read_note')))).result.content[0].text, 'a note');
      const { tools } = (await answerOf(await send(request('tools/list')))).result;
      assert.deepEqual(
        tools.map(({ name }) => name),
        ['read_note'],
      );
    }
    assert.deepEqual(server.calls, ['read_note', 'read_note']);
  });
}

test('Mcp-Param headers that the gateway does not know reach the server', async (t) => {
  const seen = [];
  const server = await startServer(t, 'modern', { guard: ({ headers }) => void seen.push(headers) });
  const { url } = await fronting(t, server, { upstream: { headers: { 'Mcp-Param-Tenant': 'ours' } } });
  const headers = { ...bearer(), 'mcp-param-region': 'north', 'mcp-param-tenant': 'theirs', 'x-other': 'no' };
  await answerOf(await postModern(url, toolCall('read_note', { region: 'north' }), headers));
  assert.deepEqual(
    seen.map((it) => [it['mcp-method'], it['mcp-param-region'], it['mcp-param-tenant'], it['x-other']]),
    [
      ['server/discover', undefined, 'ours', undefined],
      ['tools/call', 'north', 'ours', undefined],
    ],
  );
});

test('requests are screened before they reach the server', async (t) => {
  const server = await startServer(t, 'modern');
  const page = 'https://app.example';
  const { url } = await fronting(t, server, { origins: [page], maxMessageSize: 4096, maxCalls: 2 });

  await t.test('only listed origins are served, with CORS', async () => {
    assert.equal(
      (await postModern(url, toolCall('echo'), { ...bearer(), origin: 'https://other.example' })).status,
      403,
    );
    const headers = { origin: page, 'access-control-request-headers': 'authorization, mcp-method' };
    const preflight = await fetch(url, { method: 'OPTIONS', headers });
    assert.equal(preflight.headers.get('access-control-allow-headers'), 'authorization, mcp-method');
    const refusal = await postModern(url, toolCall('echo'), { origin: page });
    assert.deepEqual([refusal.status, refusal.headers.get('access-control-allow-origin')], [401, page]);
    assert.match(refusal.headers.get('access-control-expose-headers'), /Mcp-Session-Id, WWW-Authenticate/);
  });

  await t.test('headers must agree with the body', async () => {
    for (const wrong of [{ 'mcp-name': 'read_note' }, { 'mcp-method': 'tools/list' }]) {
      const response = await postModern(url, toolCall('delete_note'), { ...bearer(), ...wrong });
      assert.deepEqual([response.status, (await answerOf(response)).error.code], [400, -32020]);
    }
  });

  await t.test('a body that is too large gets 413, with or without a length', async () => {
    const call = toolCall('echo', { text: 'x'.repeat(5000) });
    assert.equal((await postModern(url, call)).status, 413);
    const body = new Blob([JSON.stringify(call)]).stream();
    assert.equal((await post(url, call, bearer(), { body, duplex: 'half' })).status, 413);
  });

  await t.test('malformed requests get 4xx', async () => {
    assert.equal((await answerOf(await post(url, null, bearer(), { body: '{"jsonrpc' }))).error.code, -32700);
    assert.equal((await post(url, initialize(), { ...bearer(), 'content-type': 'text/plain' })).status, 415);
    assert.equal((await post(url, toolCall('echo'))).status, 400);
    assert.equal((await fetch(url, { headers: bearer() })).status, 405);
    assert.deepEqual(server.calls, []);
  });

  await t.test('a call past the limit gets 429, and the next one works', async () => {
    const controller = new AbortController();
    for (const _ of [1, 2]) postModern(url, toolCall('wait'), bearer(), { signal: controller.signal }).catch(() => {});
    await until(() => server.waits === 2, 'both calls to start');
    const refusal = await postModern(url, toolCall('read_note'));
    assert.deepEqual([refusal.status, refusal.headers.get('retry-after')], [429, '1']);
    controller.abort();
    await until(() => server.cancellations === 2, 'both calls to end');
    assert.equal((await postModern(url, toolCall('read_note'))).status, 200);
  });
});
