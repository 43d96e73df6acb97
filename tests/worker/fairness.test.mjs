// One caller cannot take the gateway from the others.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { sleep, until } from '../support/basics.mjs';
import { startIssuer } from './issuer.mjs';
import { startPlainServer } from './plain-server.mjs';
import {
  answerOf,
  bearer,
  fronting,
  initialize,
  openSession,
  openSocket,
  post,
  postModern,
  toolCall,
} from './scene.mjs';

const MIB = 1 << 20;
const FILLING = 'x'.repeat(7 * MIB);
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const notification = (text) => ({ jsonrpc: '2.0', method: 'notifications/other', params: { text } });

async function startHolding(t, options, entry) {
  const held = { calls: [], notifications: [] };
  const tools = {
    hold: ({ message, reply }) => held.calls.push({ id: message.id, end: () => reply(message.params.arguments) }),
    large: ({ message, reply }) => reply({ text: FILLING.slice(0, message.params.arguments.size) }),
  };
  const onNotification = ({ method }, response) =>
    method === 'notifications/other' && held.notifications.push(response);
  const server = await startPlainServer(t, 'handshake', { tools, onNotification });
  return { held, server, gateway: await fronting(t, server, options, entry) };
}

test("with one caller at every limit at once, another's calls succeed, and the module fits", async (t) => {
  const issuer = await startIssuer(t);
  const { held, gateway } = await startHolding(t, { jwt: issuer.options }, 'measured-entry.mjs');
  const { url } = gateway;
  const [greedy, other] = [bearer(await issuer.sign({ sub: 'greedy' })), bearer(await issuer.sign({ sub: 'other' }))];
  const [session, unread, flooding] = [
    await openSession(url, greedy),
    await openSocket(t, url, greedy),
    await openSocket(t, url, greedy),
  ];
  const controller = new AbortController();
  t.after(() => controller.abort());
  const leave = (sending) => void sending.catch(() => {});
  const { signal } = controller;
  const refusals = () => gateway.logs().filter(({ type, sub }) => type === 'refused' && sub === 'greedy').length;
  /** Takes more until it is refused. */
  async function exhaust(what, take) {
    // Refusals of what came before may still be on their way to the log.
    await flooding.ask(toolCall('echo'));
    await sleep(200);
    const before = refusals();
    await until(async () => (await take(), refusals() > before), `the limit of ${what}`);
  }

  unread.socket.pause();
  for (const size of times(4, () => 7 * MIB)) unread.send(toolCall('large', { size }));
  leave(session.send(toolCall('hold', { text: FILLING }), { signal }));
  await until(() => held.calls.length === 1, 'the large call');
  assert.equal((await session.send(toolCall('echo', { text: FILLING }))).status, 429);
  const small = FILLING.slice(0, 15 << 10);
  for (const _ of times(300, () => {})) flooding.send(toolCall('hold', { text: small }));
  await until(() => held.calls.length > 245, 'the calls');
  await until(async () => {
    flooding.send(toolCall('hold', { text: small }));
    return (await flooding.ask(toolCall('echo'))).error?.data.code === 'too_many_calls';
  }, 'the limit of calls');
  await exhaust('large notifications', () => session.send(notification(FILLING)));
  await exhaust('notifications', () => times(100, () => flooding.send(notification(small))));
  async function* endless() {
    yield Buffer.from(small);
    await once(signal, 'abort');
  }
  await exhaust('uploads', () =>
    times(20, () => leave(post(url, null, greedy, { body: endless(), duplex: 'half', signal }))),
  );
  assert.ok(held.calls.length <= 256 && held.notifications.length < 100);

  const theirs = await openSession(url, other);
  assert.equal(await theirs.echo('small'), 'small');
  assert.equal((await theirs.echo(FILLING.slice(0, 2 * MIB))).length, 2 * MIB);
  assert.equal(
    (await answerOf(await postModern(url, toolCall('large', { size: 7 * MIB }), other))).result.text,
    FILLING,
  );
  assert.ok((await (await openSocket(t, url, other)).ask(toolCall('echo', { text: 'socket' }))).result);

  const bytes = await (await fetch(`${gateway.origin}/memory`)).json();
  t.diagnostic(`the module has ${Math.round(bytes / MIB)} MiB`);
  assert.ok(bytes < 64 * MIB, `the module has ${bytes} bytes`);
});

test('callers without a subject have a share for each address', async (t) => {
  const { held, gateway } = await startHolding(t, { maxCallsPerCaller: 2 });
  const from = (address) => ({ ...bearer(), 'cf-connecting-ip': address });
  for (const _ of [1, 2]) postModern(gateway.url, toolCall('hold'), from('192.0.2.1')).catch(() => {});
  await until(() => held.calls.length === 2, 'the calls');
  assert.equal((await postModern(gateway.url, toolCall('echo'), from('192.0.2.1'))).status, 429);
  assert.equal((await postModern(gateway.url, toolCall('echo'), from('192.0.2.2'))).status, 200);
});

test('sessions that are awake count by their size', async (t) => {
  const { gateway } = await startHolding(t);
  const large = initialize();
  large.params.clientInfo.title = FILLING.slice(0, 200 << 10);
  const open = async (address) =>
    answerOf(await post(gateway.url, large, { ...bearer(), 'cf-connecting-ip': address }));
  const answers = await Promise.all(times(10, () => open('192.0.2.1')));
  assert.deepEqual(new Set(answers.map(({ error }) => error?.data.code)), new Set([undefined, 'too_many_calls']));
  assert.ok((await open('192.0.2.2')).result);
});

test('a WebSocket that is not read holds its answers back, and gets them all when it is', async (t) => {
  const { server, gateway } = await startHolding(t, {}, 'measured-entry.mjs');
  const { socket, send } = await openSocket(t, gateway.url);
  const sizes = [];
  socket.on('message', (data) => sizes.push(JSON.parse(data).result?.text.length));
  socket.pause();
  times(100, () => send(toolCall('large', { size: MIB })));
  await until(() => server.runs.length === 100, 'the calls');
  socket.resume();
  await until(() => sizes.length === 100, 'the answers');
  assert.deepEqual(new Set(sizes), new Set([MIB]));
  assert.ok((await (await fetch(`${gateway.origin}/memory`)).json()) < 64 * MIB);
});

test('a WebSocket that only sends is closed, though all that it gets are refusals', async (t) => {
  const { gateway } = await startHolding(t);
  const { socket } = await openSocket(t, gateway.url, { ...bearer(), 'cf-connecting-ip': '192.0.2.1' });
  socket.pause();
  const invalid = JSON.stringify({ id: FILLING.slice(0, MIB) });
  await until(() => (socket.send(invalid), gateway.output().includes('left too much unread')), 'the closing');
});

test("a WebSocket's message is never taken for the gateway's own, and one too large gets an error", async (t) => {
  const { gateway } = await startHolding(t, { maxMessageSize: 4096 });
  const { socket, ask } = await openSocket(t, gateway.url);
  socket.send('\0"Wake"\n');
  assert.equal(JSON.parse((await once(socket, 'message'))[0]).error.code, -32700);
  assert.equal((await ask(toolCall('echo', { text: 'x'.repeat(5000) }))).error.data.code, 'message_too_large');
  assert.ok((await ask(toolCall('echo'))).result);
});

test('calls under one id get their own answers, and a cancellation ends only the one that it must mean', async (t) => {
  const { held, server, gateway } = await startHolding(t);
  const session = await openSession(gateway.url);
  const answers = [];
  for (const text of ['a', 'b', 'c']) {
    answers.push(session.send({ ...toolCall('hold', { text }), id: 1 }).then((response) => response.text()));
    await until(() => held.calls.length === answers.length, 'the call');
  }
  assert.equal(new Set(held.calls.map(({ id }) => id)).size, 3);
  const cancel = () => session.send({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 1 } });
  await cancel();
  for (const [index, text] of [
    [1, 'b'],
    [0, 'a'],
  ]) {
    held.calls[index].end();
    assert.deepEqual(await answerOf(new Response(await answers[index])), { jsonrpc: '2.0', id: 1, result: { text } });
  }
  await cancel();
  assert.doesNotMatch(await answers[2], /data:/);
  const cancelled = () => server.seen.flatMap(({ params }) => params?.requestId ?? []);
  await until(() => cancelled().length > 0, 'the cancellation');
  assert.deepEqual(cancelled(), [held.calls[2].id]);
});
