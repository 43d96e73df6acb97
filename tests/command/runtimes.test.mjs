import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { running } from '../headless/scene.mjs';
import { at, CLI, NODE_20, sleep, tool } from '../support/basics.mjs';
import { connected, ending, launch, openingError, scripted } from '../support/command.mjs';
import { behindTls, certify, INNER_HOST, startProxy } from './network.mjs';

const certificates = certify({ after });
const deno = (...permissions) => [tool('deno'), 'run', '--no-prompt', ...permissions, CLI];
const LEAST = ['--allow-net', '--allow-env', `--allow-read=${at('pkg')}`];

// `relay` is enough for a server that needs no sign-in; `full` may also read files and start programs.
const RUNTIMES = {
  'Node 20': { relay: [NODE_20, CLI], full: [NODE_20, CLI] },
  Deno: {
    relay: deno(...LEAST),
    full: deno('--allow-net', '--allow-env', '--allow-read', '--allow-run', '--allow-sys'),
  },
  Bun: { relay: [tool('bun'), CLI], full: [tool('bun'), CLI] },
};

const sizeable = (x) => x.answer({ content: [{ type: 'text', text: `${x.nonce}é`.repeat(300_000) }] });
const tools = {
  plain: (x) => x.json(sizeable(x)),
  zipped: (x) => x.json(gzipSync(sizeable(x)), 200, { 'content-encoding': 'gzip' }),
  streamed: (x) => x.stream().event(sizeable(x)),
};

for (const [name, { relay, full }] of Object.entries(RUNTIMES)) {
  describe(`the command on ${name}`, { concurrency: 2 }, () => {
    test('relays large answers to a slow reader, and ends its session', async (t) => {
      const { server, client } = await connected(t, ['--store', 'memory'], { command: relay, script: { tools } });
      client.bridge.child.stdout.pause();
      const calls = Object.keys(tools).map((each) => client.call(each));
      client.closeStdin();
      await sleep(500);
      client.bridge.child.stdout.resume();
      for (const call of calls) assert.deepEqual(await client.result(call), JSON.parse(server.runOf(call).results[0]));
      assert.deepEqual([await ending(client), client.bridge.stderr], ['code 0', '']);
      assert.equal(server.log.at(-1).verb, 'DELETE');
    });

    test('verifies TLS, directly and through a proxy', async (t) => {
      const port = await behindTls(t, await scripted(t), certificates);
      const env = { HTTPS_PROXY: (await startProxy(t, port)).host };
      for (const url of [`https://localhost:${port}/mcp`, `https://${INNER_HOST}/mcp`]) {
        const options = { command: full, env };
        await launch(t, [url, '--store', 'memory', '--ca-file', certificates.caFile], options).handshake();
        assert.match((await openingError(launch(t, [url, '--store', 'memory'], options))).message, /TLS failed/);
      }
    });

    test('runs a header command', async (t) => {
      const { server } = await connected(t, ['--no-oauth', '--header-command', 'echo X-A: 1'], { command: full });
      assert.equal(server.log[0].headers['x-a'], '1');
    });

    test('runs a protected server, and ends it on SIGTERM', async (t) => {
      const client = await running(t, [], [], { command: full });
      const { claims, env } = await client.whoami();
      assert.equal(claims.sub, 'mcp-gangway');
      client.bridge.child.kill('SIGTERM');
      assert.equal(await ending(client), 'code 143');
      await assert.rejects(fetch(`http://127.0.0.1:${env.PORT}/`));
    });
  });
}
