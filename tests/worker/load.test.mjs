// What one isolate takes on, and that it fits a Worker's memory.
import assert from 'node:assert/strict';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { serve, sleep, until } from '../support/basics.mjs';
import { startServer } from '../support/sdk.mjs';
import { answerOf, bearer, fronting, openSession, openSocket, post, postModern, toolCall } from './scene.mjs';

const MIB = 1 << 20;
/** Half of a Worker's memory. The rest is JavaScript's. */
const MODULE_BYTES = 64 * MIB;
const FILLING = Buffer.alloc(7 * MIB, 'x');
const times = (length, make) => Promise.all(Array.from({ length }, (_, index) => make(index)));

/** A gateway with default limits, before a modern server whose tools answer with `size` bytes as `json` or `events`. */
async function startLarge(t) {
  const state = { calls: 0, sent: 0, held: [] };
  const { origin } = await serve(t, async (request, response) => {
    const { id, method, params } = await json(request);
    if (method === 'initialize') return response.writeHead(400).end();
    if (method === 'server/discover') {
      const result = { resultType: 'complete', supportedVersions: ['2026-07-28'], capabilities: { tools: {} } };
      response.setHeader('content-type', 'application/json');
      return response.end(JSON.stringify({ jsonrpc: '2.0', id, result }));
    }
    if (id === undefined && !params) return response.writeHead(202).end();
    if (id === undefined || params.name === 'hold') return state.held.push(response);
    const isEvents = params.name === 'events';
    state.calls++;
    response.setHeader('content-type', isEvents ? 'text/event-stream' : 'application/json');
    response.write(`${isEvents ? 'data: ' : ''}{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":{"text":"`);
    response.write(FILLING.subarray(0, params.arguments.size));
    response.end('"}}\r\n\r\n', () => state.sent++);
  });
  const gateway = await fronting(t, { url: `${origin}/mcp` }, {}, 'measured-entry.mjs');
  async function assertFits() {
    const bytes = await (await fetch(`${gateway.origin}/memory`)).json();
    t.diagnostic(`the module has ${Math.round(bytes / MIB)} MiB`);
    assert.ok(bytes < MODULE_BYTES, `the module has ${bytes} bytes`);
  }
  return Object.assign(state, { url: gateway.url, assertFits });
}

const largeCall = (index, size) => toolCall(index % 2 ? 'events' : 'json', { size });
async function assertWhole(response, size) {
  const { result, error } = await answerOf(await response);
  assert.equal(result?.text.length ?? error, size);
}

for (const [count, size] of [
  [32, 7 * MIB],
  [400, MIB / 2],
]) {
  test(`${count} answers of ${size / MIB} MiB at once all arrive, and fit`, async (t) => {
    const large = await startLarge(t);
    const session = await openSession(large.url);
    const send = (index, call) => (index % 4 < 2 ? postModern(large.url, call) : session.send(call));
    await times(count, (index) => assertWhole(send(index, largeCall(index, size)), size));
    await large.assertFits();
  });
}

test('clients that do not read hold the server back, and small answers pass them', async (t) => {
  const [large, count] = [await startLarge(t), 24];
  const responses = Array.from({ length: count }, (_, index) => postModern(large.url, largeCall(index, 7 * MIB)));
  await until(() => large.calls === count, 'the calls');
  await sleep(3000);
  assert.ok(large.sent < count / 2, `the gateway took ${large.sent} answers`);
  for (const index of [0, 1]) await assertWhole(postModern(large.url, largeCall(index, 1000)), 1000);
  await Promise.all(responses.map((response) => assertWhole(response, 7 * MIB)));
  await large.assertFits();
});

test('clients that have stopped reading are dropped, so that others get their answers', async (t) => {
  const large = await startLarge(t);
  const stalled = [];
  for (const index of [0, 1, 2]) stalled.push(await postModern(large.url, largeCall(index, 7 * MIB)));
  await assertWhole(postModern(large.url, largeCall(0, 7 * MIB)), 7 * MIB);
  await Promise.all(stalled.map(({ body }) => body.cancel()));
});

test('a batch too long to parse within the memory gets 413', async (t) => {
  const large = await startLarge(t);
  const session = await openSession(large.url);
  assert.equal((await session.send(Array(MIB).fill(0))).status, 413);
  await large.assertFits();
});

test('requests without a length count as they arrive', async (t) => {
  const large = await startLarge(t);
  const { promise: allHaveSent, resolve } = Promise.withResolvers();
  async function* body() {
    yield FILLING;
    await allHaveSent;
  }
  const statuses = times(24, async () => {
    const response = await post(large.url, null, bearer(), { body: body(), duplex: 'half' }).catch(() => undefined);
    return response?.status;
  });
  await sleep(3000);
  resolve();
  assert.ok((await statuses).includes(429));
  await large.assertFits();
});

test('a refusal reaches a client that is still sending', async (t) => {
  const { url } = await startLarge(t);
  const unknown = { ...bearer(), 'mcp-session-id': 'unknown' };
  const [fitting, oversize] = [FILLING, Buffer.concat([FILLING, FILLING])];
  for (let round = 0; round < 10; round++) {
    assert.equal((await post(url, null, bearer(), { body: oversize })).status, 413);
    assert.equal((await post(url, null, bearer('wrong'), { body: fitting })).status, 401);
    assert.equal((await post(url, null, unknown, { body: fitting })).status, 404);
  }
});

test('large notifications count until the server has them', async (t) => {
  const large = await startLarge(t);
  const [session, statuses] = [await openSession(large.url), []];
  const notification = { jsonrpc: '2.0', method: 'notifications/other', params: { text: FILLING.toString() } };
  await assertWhole(session.send(largeCall(0, 1)), 1);
  session.send(toolCall('hold')).catch(() => {});
  for (let count = 0; count < 12; count++) statuses.push((await session.send(notification)).status);
  assert.deepEqual([statuses[0], statuses.at(-1)], [202, 429]);
  await large.assertFits();
});

test('a large call counts for as long as it is parked', async (t) => {
  const { url } = await fronting(t, await startServer(t, 'handshake'));
  function send(input, more) {
    const call = toolCall('roots', input);
    const _meta = { 'io.modelcontextprotocol/clientCapabilities': { roots: {} } };
    return postModern(url, { ...call, params: { ...call.params, _meta, ...more } });
  }
  const resultOf = async (response) => (await answerOf(await response)).result;
  const input = { text: FILLING.toString() };
  const [first] = [await resultOf(send(input)), await resultOf(send(input))];
  assert.equal((await send(input)).status, 429);

  const { requestState, inputRequests } = await resultOf(send({}, { requestState: first.requestState }));
  assert.equal((await send(input)).status, 429, 'it is parked again');
  const inputResponses = { [Object.keys(inputRequests)[0]]: { roots: [{ uri: 'file:///project' }] } };
  assert.equal((await resultOf(send(input, { requestState, inputResponses }))).content[0].text, 'file:///project');
  assert.equal((await resultOf(send(input))).resultType, 'input_required');
});

test('at the limit of calls, responses and cancellations still pass', async (t) => {
  const server = await startServer(t, 'handshake');
  const { url } = await fronting(t, server, { maxCalls: 2 });
  const [session, waiting] = [await openSession(url), toolCall('wait')];
  session.send(waiting).catch(() => {});
  const events = (await session.send(toolCall('roots'))).body.pipeThrough(new TextDecoderStream()).getReader();
  const question = JSON.parse((await events.read()).value.slice('data: '.length));
  await until(() => server.waits === 1, 'the call to start');
  assert.equal((await session.send(toolCall('read_note'))).status, 429);

  const cancellation = { jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 'none' } };
  assert.equal((await session.send(cancellation)).status, 202);
  const reply = { jsonrpc: '2.0', id: question.id, result: { roots: [{ uri: 'file:///project' }] } };
  assert.equal((await session.send(reply)).status, 202);
  assert.match((await events.read()).value, /file:\/\/\/project/);
});

test('calls in a batch and on a WebSocket count toward the limit', async (t) => {
  const server = await startServer(t, 'handshake');
  const { url } = await fronting(t, server, { maxCalls: 3 });
  const [session, socket] = [await openSession(url), await openSocket(t, url)];
  session.send([toolCall('wait'), toolCall('wait')]).catch(() => {});
  socket.send(toolCall('wait'));
  await until(() => server.waits === 3, 'the calls to start');
  assert.equal((await session.send(toolCall('read_note'))).status, 429);
  assert.equal((await socket.ask(toolCall('read_note'))).error?.data.code, 'too_many_calls');
});
