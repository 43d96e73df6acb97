import assert from 'node:assert/strict';
import { test } from 'node:test';
import { launch } from '../support/command.mjs';
import { CHECKS, ERAS, connectStdio, startServer } from '../support/sdk.mjs';

const methods = (server) => server.received.map(({ method }) => method);

for (const clientEra of ERAS) {
  for (const serverEra of ERAS) {
    test(`--protocol auto asks a ${serverEra} server for discovery first, and serves a ${clientEra} client`, async (t) => {
      const server = await startServer(t, serverEra);
      await CHECKS.tools(await connectStdio(t, clientEra, [server.url, '--protocol', 'auto']));
      assert.equal(methods(server)[0], 'server/discover');
      assert.equal(methods(server).includes('initialize'), serverEra === 'handshake');
    });

    test(`--protocol legacy translates nothing between a ${clientEra} client and a ${serverEra} server`, async (t) => {
      const server = await startServer(t, serverEra);
      const client = launch(t, [server.url, '--protocol', 'legacy']);
      client.modern = clientEra === 'modern';
      const request = client.modern ? client.request('tools/list') : client.send(client.draftInitialize());
      assert.equal('result' in (await client.answer(request)), clientEra === serverEra);
      assert.deepEqual(server.received, [JSON.parse(request.text)]);
    });
  }
}

test('by default a client of both eras is refused discovery, and falls back by itself', async (t) => {
  const server = await startServer(t, 'handshake');
  const client = launch(t, [server.url]);
  client.modern = true;
  await client.error(client.request('server/discover'));
  client.modern = false;
  await client.handshake();
  await client.result(client.request('tools/list'));
  assert.deepEqual(methods(server), ['server/discover', 'initialize', 'notifications/initialized', 'tools/list']);
  assert.equal(server.received[1].params.clientInfo.name, 'gauntlet');
});

test('by default a modern client that goes on after that refusal is translated', async (t) => {
  const client = launch(t, [(await startServer(t, 'handshake')).url]);
  client.modern = true;
  await client.error(client.request('server/discover'));
  const result = await client.result(client.call('echo', { text: 'hello' }));
  assert.deepEqual([result.resultType, result.content[0].text], ['complete', 'hello']);
});
