// An idle client costs no object anything, and misses nothing for that.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { sleep, until } from '../support/basics.mjs';
import { RESOURCE } from '../support/sdk-servers.mjs';
import { ERAS, startServer } from '../support/sdk.mjs';
import { startPlainServer } from './plain-server.mjs';
import {
  answerOf,
  bearer,
  fronting,
  openSession,
  openSocket,
  openStream,
  postModern,
  readStream,
  request,
  toolCall,
} from './scene.mjs';

/** An object rests after 5 s, hands its streams over, and is evicted 10 s later. */
const EVICTION_MS = 19_000;
const count = ({ heard }, wanted) => heard.filter(({ method }) => method === wanted).length;

async function listenModern(t, url, notifications) {
  const controller = new AbortController();
  t.after(() => controller.abort());
  const listen = request('subscriptions/listen', { notifications });
  const stream = readStream(await postModern(url, listen, bearer(), { signal: controller.signal }));
  await until(() => stream.heard.length > 0, 'the acknowledgement');
  return stream;
}

describe('idle clients', { concurrency: true }, () => {
  for (const era of ERAS) {
    test(`of a ${era} server have their objects evicted, and carry on`, async (t) => {
      const server = await startServer(t, era);
      const gateway = await fronting(t, server, {}, 'counting-entry.mjs');
      const [session, socket] = [await openSession(gateway.url), await openSocket(t, gateway.url)];
      const stream = await openStream(t, gateway.url, session.headers);
      await answerOf(await session.send(request('resources/subscribe', { uri: RESOURCE })));
      await socket.ask(request('resources/subscribe', { uri: RESOURCE }));
      const listeners = [stream, socket, await listenModern(t, gateway.url, { resourceSubscriptions: [RESOURCE] })];
      const modernEcho = async (text) => answerOf(await postModern(gateway.url, toolCall('echo', { text })));
      await modernEcho('before');

      const constructions = () => gateway.logs().flatMap(({ object }) => object ?? []);
      const objects = new Set(constructions());
      const opened = server.received.filter(({ method }) => method === 'initialize').length;
      assert.equal(objects.size, era === 'modern' ? 2 : 3);
      const wereAllEvicted = () => [...objects].every((it) => constructions().filter((id) => id === it).length > 1);
      for (let round = 1; !wereAllEvicted(); round++) {
        assert.ok(round <= 3, 'an object stays in memory');
        await sleep(round * EVICTION_MS);
        await server.updateResource();
        await until(() => listeners.every((it) => count(it, 'notifications/resources/updated') === round), 'the news');
        assert.equal(await session.echo('after'), 'after');
        assert.equal((await socket.ask(toolCall('echo', { text: 'after' }))).result.content[0].text, 'after');
        assert.equal((await modernEcho('after')).result.content[0].text, 'after');
      }
      assert.equal(server.received.filter(({ method }) => method === 'initialize').length, opened);
      assert.ok(listeners.every((it) => count(it, 'notifications/tools/list_changed') === 0));
      assert.doesNotMatch(gateway.output(), /Uncaught|panicked|warning/);
    });

    test(`of a ${era} server without a stream are offered none`, async (t) => {
      const gateway = await fronting(t, await startPlainServer(t, era, { hasStream: false }));
      const session = await openSession(gateway.url);
      const statusOfStream = async () => (await fetch(gateway.url, { headers: session.headers })).status;
      assert.equal(await statusOfStream(), 405);
      await gateway.restart();
      assert.equal(await statusOfStream(), 405);
      assert.equal(await session.echo('works'), 'works');
    });
  }

  test("are asked the server's question after a rest, and their reply reaches it", async (t) => {
    const server = await startPlainServer(t, 'handshake');
    const { url } = await fronting(t, server);
    const session = await openSession(url);
    // A client that listened sooner than the object would leave it no stream to hand over.
    await until(() => server.streams.size === 1, 'the object to listen');
    const stream = await openStream(t, url, session.headers);
    await until(() => server.seen.filter(({ verb }) => verb === 'GET').length === 2, 'the Worker to take the stream');
    await sleep(2500);
    server.announce({ id: 'which', method: 'roots/list' });
    const { id } = await until(() => stream.heard[0], 'the question');
    await sleep(2500);
    await session.send({ jsonrpc: '2.0', id, result: { roots: [] } });
    await until(() => server.seen.some((it) => it.id === 'which' && it.result), 'the reply');

    await fetch(url, { method: 'DELETE', headers: session.headers });
    await stream.ended;
    await until(() => server.streams.size === 0, "the server's stream to close");
  });

  test('that are modern hear of a change in the session that their calls share', async (t) => {
    const server = await startServer(t, 'handshake');
    const { url } = await fronting(t, server);
    await answerOf(await postModern(url, toolCall('read_note')));
    const [shared] = server.sessions.values();
    const stream = await listenModern(t, url, { toolsListChanged: true });
    await until(async () => {
      await answerOf(await postModern(url, toolCall('read_note')));
      await shared.server.sendToolListChanged();
      return count(stream, 'notifications/tools/list_changed') > 0;
    }, 'the change');
  });
});
