// The reference server of the MCP project, and a round of its features.
import assert from 'node:assert/strict';
import { start, tool, until } from './basics.mjs';

export async function startEverything(t, transport, port = 0) {
  const preload = new URL('loopback-only.mjs', import.meta.url).href;
  const args = ['--import', preload, tool('mcp-server-everything'), transport];
  const running = start(t, process.execPath, args, { env: { PORT: String(port) } });
  [, running.port] = await until(() => /port (\d+)\n/.exec(running.stdout), 'server-everything to listen');
  return running;
}

export async function useEverything(peer, prefix = '') {
  const named = (name) => prefix + name;
  const { tools } = await peer.client.listTools();
  assert(tools.some(({ name }) => name === named('get-sum')));
  assert.equal(await peer.text(named('echo'), { message: 'héllo 天気' }), 'Echo: héllo 天気');
  assert((await peer.call(named('get-tiny-image'))).content.some(({ type }) => type === 'image'));
  assert.equal((await peer.client.getPrompt({ name: named('simple-prompt') })).messages.length, 1);
  const [{ uri }] = (await peer.client.listResources()).resources;
  assert.equal((await peer.client.readResource({ uri })).contents[0].uri, uri);

  peer.received.length = 0;
  await peer.call(named('trigger-long-running-operation'), { duration: 0.03, steps: 3 }, { onprogress() {} });
  assert.deepEqual(
    peer.heard('notifications/progress').map(({ params }) => params.progress),
    [1, 2, 3],
  );
  assert.match(await peer.text(named('trigger-sampling-request'), { prompt: 'Say a word' }), /gangway/);
  assert.match(JSON.stringify(await peer.call(named('trigger-elicitation-request'))), /teal/);
}
