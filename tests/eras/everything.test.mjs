import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startEverything, useEverything } from '../support/everything.mjs';
import { WITHOUT_DISCOVERY, connectStdio } from '../support/sdk.mjs';

for (const [transport, path] of [
  ['streamableHttp', 'mcp'],
  ['sse', 'sse'],
]) {
  test(`the SDKs' stdio clients work with server-everything over ${transport}`, async (t) => {
    const server = await startEverything(t, transport);
    const args = [`http://127.0.0.1:${server.port}/${path}`];
    await t.test('a modern client', async (t) =>
      useEverything(await connectStdio(t, 'modern', args, WITHOUT_DISCOVERY)),
    );
    const peer = await connectStdio(t, 'handshake', args);
    await t.test('a handshake client', () => useEverything(peer));

    await t.test('a restart of the server goes unnoticed', async () => {
      server.child.kill('SIGKILL');
      await server.ended;
      await startEverything(t, transport, server.port);
      assert.equal(await peer.text('echo', { message: 'again' }), 'Echo: again');
    });
  });
}
