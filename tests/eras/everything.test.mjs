import assert from 'node:assert/strict';
import { test } from 'node:test';
import { start, tool, until } from '../support/basics.mjs';
import { WITHOUT_DISCOVERY, connectStdio } from '../support/sdk.mjs';

async function startEverything(t, transport, port = 0) {
  const preload = new URL('loopback-only.mjs', import.meta.url).href;
  const args = ['--import', preload, tool('mcp-server-everything'), transport];
  const running = start(t, process.execPath, args, { env: { PORT: String(port) } });
  [, running.port] = await until(() => /port (\d+)\n/.exec(running.stdout), 'server-everything to listen');
  return running;
}

async function useEverything(peer) {
  const { tools } = await peer.client.listTools();
  assert(tools.some(({ name }) => name === 'get-sum'));
  assert.equal(await peer.text('echo', { message: 'héllo 天気' }), 'Echo: héllo 天気');
  assert((await peer.call('get-tiny-image')).content.some(({ type }) => type === 'image'));
  assert.equal((await peer.client.getPrompt({ name: 'simple-prompt' })).messages.length, 1);
  const [{ uri }] = (await peer.client.listResources()).resources;
  assert.equal((await peer.client.readResource({ uri })).contents[0].uri, uri);

  await peer.call('trigger-long-running-operation', { duration: 0.03, steps: 3 }, { onprogress() {} });
  assert.deepEqual(
    peer.heard('notifications/progress').map(({ params }) => params.progress),
    [1, 2, 3],
  );
  assert.match(await peer.text('trigger-sampling-request', { prompt: 'Say a word' }), /gangway/);
  assert.match(JSON.stringify(await peer.call('trigger-elicitation-request')), /teal/);
}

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
