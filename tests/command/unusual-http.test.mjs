import assert from 'node:assert/strict';
import { createServer } from 'node:net';
import { describe, test } from 'node:test';
import { brotliCompressSync, createGzip, deflateRawSync, deflateSync, gzipSync, zstdCompressSync } from 'node:zlib';
import { serve, sleep, until } from '../support/basics.mjs';
import { connected, ending, launch, openingError, scripted } from '../support/command.mjs';

const INTERIM = ['100 Continue', '102 Processing', '103 Early Hints'];
const large = (x) => x.answer({ content: [{ type: 'text', text: 'é'.repeat(3 << 20) }] });
const encoded = (coding, encode) => (x) => x.json(encode(x.answer()), 200, { 'content-encoding': coding });
const event = (x) => `data: ${x.answer()}\n\n`;

function misframed(x, lengthOf, rubbish = '') {
  const text = x.answer();
  x.socket.write(
    `HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: ${lengthOf(text)}\r\n\r\n${text}${rubbish}`,
  );
}

function gzipStream(x, finish) {
  const gzip = createGzip();
  gzip.pipe(x.stream({ 'content-encoding': 'gzip' }).res);
  gzip.write(event(x));
  gzip.flush(finish);
}

const ANSWERS = {
  gzip: encoded('gzip', gzipSync),
  'x-gzip in capitals': encoded('X-GZIP', gzipSync),
  deflate: encoded('deflate', deflateSync),
  'deflate without its header': encoded('deflate', deflateRawSync),
  zstd: encoded('zstd', zstdCompressSync),
  'a large body in three layers': (x) =>
    x.json(gzipSync(deflateRawSync(gzipSync(large(x), { level: 0 }), { level: 0 }), { level: 0 }), 200, {
      'content-encoding': ['gzip, identity, deflate', 'gzip'],
    }),
  'plain text under a coding that is none': encoded('utf-8', (text) => text),
  'a body whose length was counted in characters': (x) => misframed(x, (text) => text.length),
  'a body that breaks before its stated length': (x) => (misframed(x, (text) => text.length * 2), x.socket.end()),
  'a body that stays open before its stated length': (x) => misframed(x, (text) => text.length * 2),
  'a body with rubbish after its stated length': (x) => misframed(x, Buffer.byteLength, '<html>'),
  'a stream that breaks before its stated length': (x) =>
    x.socket.end(`HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: 9999\r\n\r\n${event(x)}`),
  'a stream with a broken chunk just after the answer'(x) {
    const chunk = `${Buffer.byteLength(event(x)).toString(16)}\r\n${event(x)}\r\n`;
    x.socket.write(
      `HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n${chunk}oops`,
    );
  },
  brotli: encoded('br', brotliCompressSync),
  'a large gzip body': (x) => x.json(gzipSync(large(x)), 200, { 'content-encoding': 'gzip' }),
  'a gzip stream that stays open': (x) => gzipStream(x),
  'a gzip stream that breaks just after the answer': (x) => gzipStream(x, () => setImmediate(() => x.socket.end())),
  'interim responses'(x) {
    for (const status of INTERIM) x.socket.write(`HTTP/1.1 ${status}\r\n\r\n`);
    x.json(x.answer());
  },
  '60 KiB of headers': (x) => x.json(x.answer(), 200, { 'content-security-policy': 'a'.repeat(60 << 10) }),
  'HTTP/1.0 that ends with its connection': (x) =>
    x.socket.end(`HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n${large(x)}`),
  'a stream whose type a proxy has repeated': (x) =>
    x.stream({ 'content-type': 'text/event-stream, text/event-stream' }).end(event(x)),
  'an event that has the id as text': (x) => x.stream().write(event(x).replace(/"id":(\d+)/, '"id":"$1"')),
  trailers(x) {
    x.stream({ trailer: 'x-sum' }).res.addTrailers({ 'x-sum': '1' });
    x.end(event(x));
  },
};

const FAILURES = {
  'a gzip header on plain text': [encoded('gzip', (text) => text), /gzip encoding is broken/],
  'six layers of gzip': [encoded(Array(6).fill('gzip').join(), gzipSync), /more than 5 times/],
  'half a gzip body': [
    encoded('gzip', (text) => gzipSync(text).subarray(0, 40)),
    /gzip body that is cut short|not JSON-RPC/,
  ],
  'the first bytes of a gzip body': [
    encoded('gzip', (text) => gzipSync(text).subarray(0, 11)),
    /gzip body that is cut short/,
  ],
  'an unknown coding': [encoded('compress', gzipSync), /unknown Content-Encoding "compress"/],
  'a stream in an unknown coding': [
    (x) => x.stream({ 'content-encoding': 'lz4' }).end(gzipSync(event(x))),
    /unknown Content-Encoding "lz4"/,
  ],
  'a gzip header and no body on a 503': [(x) => x.send(503, '', { 'content-encoding': 'gzip' }), /HTTP 503/],
  'less than its length': [(x) => x.socket.end('HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{'), /connection broke/],
  'an error event': [(x) => x.stream().end('event: error\ndata: out of disk\n\n'), /without an answer.*out of disk/],
  'an event with a malformed error': [(x) => x.stream().event(x.failure('E_DISK', 'out of disk')), /out of disk/],
  'an upgrade': [(x) => x.socket.write('HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n'), /upgrade/],
};

describe('unusual HTTP', { concurrency: 2 }, () => {
  for (const [name, odd] of Object.entries(ANSWERS)) {
    test(`an answer arrives as ${name}`, async (t) => {
      const { server, client } = await connected(t, [], { script: { tools: { odd } } });
      assert.deepEqual(await client.result(client.call('odd')), JSON.parse(server.runs[0].results[0]));
      await client.result(client.call());
    });
  }

  for (const [name, [odd, reason]] of Object.entries(FAILURES)) {
    test(`${name} is an error, and the call is not repeated`, async (t) => {
      const { server, client } = await connected(t, [], { script: { tools: { odd } } });
      assert.match((await client.error(client.call('odd'))).message, reason);
      await client.result(client.call());
      assert.equal(server.runs.length, 2);
    });
  }

  test('a 202 with a gzip header and no body is an acceptance', async (t) => {
    const intercept = (x) =>
      x.method?.startsWith('notifications/') && (x.send(202, '', { 'content-encoding': 'gzip' }), true);
    const { client } = await connected(t, [], { script: { intercept } });
    await client.result(client.call());
    client.closeStdin();
    await ending(client);
    assert.equal(client.bridge.stderr, '');
  });

  test('a kept connection that was reset, or got a 408 while idle, is not used again', async (t) => {
    const { server, client } = await connected(t);
    const farewells = [(socket) => socket.resetAndDestroy(), (socket) => socket.end('HTTP/1.1 408 Timeout\r\n\r\n')];
    await client.result(client.call());
    for (const farewell of farewells) {
      const { socket } = server.runs.at(-1);
      farewell(socket);
      await until(() => socket.destroyed);
      await sleep(500);
      await client.result(client.call());
    }
  });

  test('a configured header that would decide the framing is refused by name', async (t) => {
    const { url, log } = await scripted(t);
    const client = launch(t, [url, '--header', 'Content-Length: 1']);
    assert.match((await openingError(client)).message, /content-length cannot be sent/);
    assert.deepEqual(log, []);
  });

  test('a port that speaks another protocol is named as such', async (t) => {
    const { origin } = await serve(
      t,
      createServer((socket) =>
        socket
          .on('error', () => {})
          .resume()
          .end('220 mail\r\n'),
      ),
    );
    assert.match((await openingError(launch(t, [origin]))).message, /does not match the HTTP.*scheme and port/);
  });
});
