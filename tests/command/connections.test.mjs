// How connections are made and kept.
import assert from 'node:assert/strict';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { describe, test } from 'node:test';
import { serve, sleep } from '../support/basics.mjs';
import { COMMAND, fileWith, launch, scripted } from '../support/command.mjs';

const ONE_WAY_MS = 60;

/** Node sends no `Keep-Alive` hint once `Connection` is set. */
function hintlessWithoutStream(x) {
  x.res.setHeader('connection', 'keep-alive');
  return x.verb === 'GET' && (x.send(405), true);
}

/** A distant front that closes idle connections and does not say when, as uvicorn does. */
async function silentCloser(t, idleMs) {
  const server = await scripted(t, { intercept: hintlessWithoutStream });
  const front = createServer((near) => {
    const far = connect(server.port, '127.0.0.1');
    const toClient = (act) => setTimeout(act, ONE_WAY_MS);
    let idle;
    near.on('data', (bytes) => setTimeout(() => (clearTimeout(idle), far.write(bytes)), ONE_WAY_MS));
    far.on('data', (bytes) => {
      clearTimeout(idle);
      idle = setTimeout(() => far.destroy(), idleMs).unref();
      toClient(() => near.write(bytes));
    });
    far.on('error', () => {}).on('close', () => toClient(() => near.end()));
    near.on('error', () => {}).on('close', () => far.destroy());
  });
  const client = launch(t, [`${(await serve(t, front)).origin}/mcp`]);
  await client.handshake();
  await client.result(client.call());
  return { server, client };
}

describe('an idle HTTP/1.1 connection', { concurrency: 3 }, () => {
  for (const idleMs of [1300, 2000]) {
    test(`is not used just as a server closes it after ${idleMs} ms`, async (t) => {
      const { server, client } = await silentCloser(t, idleMs);
      for (let round = 0; round < 3; round++) {
        await sleep(idleMs - ONE_WAY_MS);
        await client.result(client.call());
      }
      assert.equal(server.runs.length, 4);
    });
  }

  test('does not block a server that takes one connection at a time', async (t) => {
    const server = await scripted(t, { intercept: hintlessWithoutStream });
    let turn = Promise.resolve();
    const front = createServer((near) => {
      near.on('error', () => {});
      turn = turn.then(() => pipeline(near, connect(server.port, '127.0.0.1'), near)).catch(() => {});
    });
    const client = launch(t, [`${(await serve(t, front)).origin}/mcp`]);
    await client.handshake();
    await client.result(client.call(), 30_000);
  });

  test('is used again after the first long pause, if the server keeps it', async (t) => {
    const { server, client } = await silentCloser(t, 120_000);
    const known = new Set(server.log.map((x) => x.socket));
    await sleep(6000);
    await client.result(client.call());
    assert.ok(known.has(server.runs[1].socket));
  });
});

test('of a name with several addresses, one that is slow to connect is not given up', async (t) => {
  const { port } = await scripted(t);
  // Only the first address has a server, and its handshake is reported late. The second refuses.
  const slowFirst = `const dns = require('node:dns');
    dns.lookup = (host, options, done) => done(null, ['127.0.0.1', '127.0.0.2'].map((address) => ({ address, family: 4 })));
    const { TCP } = process.binding('tcp_wrap'), { connect } = TCP.prototype;
    TCP.prototype.connect = function (request, address, port) {
      const { oncomplete } = request;
      if (address === '127.0.0.1') request.oncomplete = (...all) => setTimeout(() => oncomplete(...all), 400);
      return connect.call(this, request, address, port);
    };`;
  const command = [COMMAND[0], '--no-deprecation', '--require', fileWith(t, slowFirst, 'slow.cjs'), COMMAND[1]];
  await launch(t, [`http://localhost:${port}/mcp`], { command }).handshake();
});
