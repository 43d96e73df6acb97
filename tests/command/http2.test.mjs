import assert from 'node:assert/strict';
import { constants, createServer as createPlainHttp2 } from 'node:http2';
import { connect, createServer } from 'node:net';
import { after, describe, test } from 'node:test';
import { certifyIn } from '../acceptance/faults/lib/certificates.mjs';
import { Exchange } from '../acceptance/faults/lib/exchange.mjs';
import { Server } from '../acceptance/faults/lib/server.mjs';
import { scratch, serve, until } from '../support/basics.mjs';
import { COMMAND, connected, fileWith, launch, scripted } from '../support/command.mjs';

const { caFile, key, cert } = certifyIn(scratch({ after }));
const overHttp2 = (t, { settings, ...script } = {}, flags = []) =>
  connected(t, ['--ca-file', caFile, ...flags], { script: { http2: { key, cert, settings }, ...script } });
const callMany = (client, count, name) => Array.from({ length: count }, () => client.call(name));
const allResults = (client, calls) => Promise.all(calls.map((call) => client.result(call)));
const noncesOf = (list) => list.map(({ nonce }) => nonce).toSorted();

describe('HTTP/2', { concurrency: 2 }, () => {
  test('carries everything on one connection, with windows for large answers', async (t) => {
    const { server, client } = await overHttp2(t, {}, ['--header', 'Connection: close', '--header', 'X-Name: é']);
    await allResults(client, callMany(client, 50));
    assert.equal(server.connections.length, 1);
    assert.ok(server.log.every((x) => x.httpVersion === '2.0' && x.headers['x-name'] === 'é'));
    const [{ remoteSettings, state }] = server.connections;
    assert.ok(remoteSettings.initialWindowSize >= 4 << 20 && state.remoteWindowSize >= 64 << 20);
  });

  test('is turned off by --disable-http2', async (t) => {
    const { server } = await overHttp2(t, {}, ['--disable-http2']);
    assert.equal(server.log[0].httpVersion, '1.1');
  });

  test('runs each call once while the server sends GOAWAY under load', async (t) => {
    const { server, client } = await overHttp2(t);
    // As nginx does after so many requests: streams that are already on their way are dropped.
    const LAST_STREAM = 49;
    let dropped = 0;
    server.intercept = ({ res: { stream } }) => {
      if (stream.id === LAST_STREAM) stream.session.goaway(constants.NGHTTP2_NO_ERROR, LAST_STREAM);
      return stream.id > LAST_STREAM && ++dropped > 0;
    };
    const calls = callMany(client, 300);
    await allResults(client, calls);
    assert.deepEqual(noncesOf(server.runs), noncesOf(calls));
    assert.ok(dropped > 0 && server.connections.length >= 300 / 25);
  });

  test('sends a call again after REFUSED_STREAM', async (t) => {
    const { server, client } = await overHttp2(t);
    let refusals = 0;
    server.intercept = (x) => x.nonce && refusals++ < 2 && (x.res.stream.close(constants.NGHTTP2_REFUSED_STREAM), true);
    await client.result(client.call());
    assert.deepEqual([refusals, server.runs.length], [3, 1]);
  });

  test('falls back when the server requires HTTP/1.1', async (t) => {
    const intercept = (x) => x.httpVersion === '2.0' && (x.res.stream.close(constants.NGHTTP2_HTTP_1_1_REQUIRED), true);
    const { server, client } = await overHttp2(t, { intercept });
    await client.result(client.call());
    assert.equal(server.runs[0].httpVersion, '1.1');
  });

  const BREAKAGES = {
    'a reset stream': ({ stream }) => stream.close(constants.NGHTTP2_INTERNAL_ERROR),
    'a stream closed without an error': ({ stream }) => stream.close(),
    'a GOAWAY that covers it': ({ stream }) => stream.session.destroy(),
    'a GOAWAY that covers it with the code of a refusal': ({ stream }) =>
      stream.session.goaway(constants.NGHTTP2_REFUSED_STREAM, stream.id),
    'a body that is cut': (res) =>
      res.writeHead(200, { 'content-type': 'application/json' }).write('{', () => res.stream.destroy(new Error('cut'))),
  };
  for (const [name, breakage] of Object.entries(BREAKAGES)) {
    test(`does not repeat a call after ${name}`, async (t) => {
      const { server, client } = await overHttp2(t, { tools: { odd: (x) => breakage(x.res) } });
      assert.equal((await client.error(client.call('odd'))).data.code, 'connection_lost');
      await client.result(client.call());
      assert.equal(server.runs.length, 2);
    });
  }

  test("does not queue a call behind the server's limit on streams", async (t) => {
    const { server, client } = await overHttp2(t, { settings: { maxConcurrentStreams: 3 }, tools: { hang() {} } });
    callMany(client, 7, 'hang');
    await client.result(client.call());
    await until(() => server.runs.length === 8);
  });

  test('is spoken without TLS to a server that knows nothing else', async (t) => {
    const server = new Server();
    const plain = createPlainHttp2(async (req, res) =>
      server.handle(new Exchange(req, res, (await req.toArray()).join(''))),
    );
    const front = createServer((socket) => plain.emit('connection', socket));
    const client = launch(t, [`${(await serve(t, front)).origin}/mcp`]);
    await client.handshake();
    await client.result(client.call());
    assert.equal(server.runs.length, 1);
  });

  test('after a sleep keeps a connection that lives, and leaves one that has died in silence', async (t) => {
    const server = await scripted(t, { http2: { key, cert } });
    const links = [];
    const link = createServer((near) => {
      const far = connect(server.port, '127.0.0.1');
      for (const socket of [near, far]) t.after(() => socket.on('error', () => {}).destroy());
      near
        .on('error', () => {})
        .pipe(far)
        .on('error', () => {})
        .pipe(near);
      links.push({ near, far });
    });
    const sleeper = `const { now } = Date; let slept = 0; Date.now = () => now() + slept;
      process.on('SIGUSR2', () => console.error('slept', (slept += 600_000)));`;
    const command = [COMMAND[0], '--require', fileWith(t, sleeper, 'sleeper.cjs'), COMMAND[1]];
    const client = launch(t, [`https://127.0.0.1:${(await serve(t, link)).port}/mcp`, '--ca-file', caFile], {
      command,
    });
    async function callAfterSleep(total) {
      client.bridge.child.kill('SIGUSR2');
      await until(() => client.bridge.stderr.includes(`slept ${total}`));
      await client.result(client.call());
    }
    await client.handshake();
    await client.result(client.call());
    await callAfterSleep(600_000);
    assert.equal(links.length, 1);
    links[0].near.unpipe().resume();
    await callAfterSleep(1_200_000);
    assert.deepEqual([links.length, server.runs.length], [2, 3]);
    await until(() => server.streams.length === 2, 'a new listening stream');
  });
});
