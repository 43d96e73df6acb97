// HTTP+SSE servers as they look from behind a reverse proxy, and endpoints that are named oddly.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { SseServer } from '../acceptance/faults/lib/sse-server.mjs';
import { launch, openingError, scripted } from '../support/command.mjs';

/** A server whose stream begins with `opening`. */
function opensWith(t, opening) {
  function intercept(x) {
    if (x.verb !== 'GET') return false;
    this.streams.push(x.stream());
    x.write(opening);
    return true;
  }
  return scripted(t, { intercept }, SseServer);
}

async function assertWorks(t, url) {
  const client = launch(t, [url]);
  await client.handshake();
  await client.result(client.call());
}

describe('HTTP+SSE', { concurrency: 3 }, () => {
  test('a server is reached under a path prefix that it does not know of', async (t) => {
    const intercept = (x) => {
      if (!x.url.pathname.startsWith('/team/')) return (x.send(404, 'No such route'), true);
      x.url.pathname = x.url.pathname.replace('/team', '');
    };
    const server = await scripted(t, { intercept }, SseServer);
    await assertWorks(t, `${server.origin}/team/sse`);
    assert.equal(server.runs.length, 1);
  });

  test('an endpoint event needs no blank line, and may follow heartbeats', async (t) => {
    const server = await opensWith(t, 'event: ping\ndata: {}\n\nevent: endpoint\ndata: /messages?stream=0\n');
    await assertWorks(t, server.url);
  });

  test("an endpoint's refusal is reported, and not that of the stream's address", async (t) => {
    const server = await opensWith(t, 'event: endpoint\ndata: /astray\n\n');
    const error = await openingError(launch(t, [server.url]));
    assert.equal(error.data.status, 404);
    assert.match(error.message, /\/astray/);
  });

  test('an endpoint on another origin is named in the error, and gets no request', async (t) => {
    const other = await scripted(t, {}, SseServer);
    const server = await opensWith(t, `event: endpoint\ndata: ${other.origin}/messages?stream=0\n\n`);
    const error = await openingError(launch(t, [server.url]));
    assert.equal(error.data.code, 'unsafe_url');
    assert.ok(error.message.includes(other.origin), error.message);
    assert.deepEqual(other.log, []);
  });

  test('a stream that a proxy holds back is blamed, and not the URL', async (t) => {
    const error = await openingError(launch(t, [(await opensWith(t, '')).url]));
    assert.equal(error.data.code, 'timeout');
    assert.match(error.message, /buffering the event stream/);
  });
});
