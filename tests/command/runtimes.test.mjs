import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { Authority } from '../acceptance/faults/lib/authority.mjs';
import { Browser } from '../acceptance/faults/lib/browser.mjs';
import { Guard } from '../acceptance/faults/lib/guard.mjs';
import { running } from '../headless/scene.mjs';
import { at, CLI, NODE_20, scratch, sleep, tool, until } from '../support/basics.mjs';
import { connected, ending, launch, openingError, scripted } from '../support/command.mjs';
import { behindTls, certify, INNER_HOST, startProxy } from './network.mjs';

const certificates = certify({ after });

// Each test grants Deno only what docs/command.md asks for. The package is always readable.
const RUNTIMES = {
  'Node 20': () => [NODE_20, CLI],
  Deno: ({ read = [], more = [], net = '--allow-net' } = {}) => [
    tool('deno'),
    'run',
    '--no-prompt',
    net,
    '--allow-env',
    `--allow-read=${[at('pkg'), ...read]}`,
    ...more,
    CLI,
  ],
  Bun: () => [tool('bun'), CLI],
};

const sizeable = (x) => x.answer({ content: [{ type: 'text', text: `${x.nonce}é`.repeat(300_000) }] });
const tools = {
  plain: (x) => x.json(sizeable(x)),
  zipped: (x) => x.json(gzipSync(sizeable(x)), 200, { 'content-encoding': 'gzip' }),
  streamed: (x) => x.stream().event(sizeable(x)),
};

for (const [name, allowing] of Object.entries(RUNTIMES)) {
  describe(`the command on ${name}`, { concurrency: 2 }, () => {
    test('relays large answers to a slow reader, and ends its session', async (t) => {
      const { server, client } = await connected(t, ['--no-oauth'], {
        command: allowing({ net: '--allow-net=127.0.0.1' }),
        script: { tools },
      });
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
        const options = { command: allowing({ read: [certificates.caFile], more: ['--allow-sys'] }), env };
        await launch(t, [url, '--store', 'memory', '--ca-file', certificates.caFile], options).handshake();
        assert.match((await openingError(launch(t, [url, '--store', 'memory'], options))).message, /TLS failed/);
      }
    });

    test('speaks HTTP/2 to a host that is allowed by name', async (t) => {
      const server = await scripted(t, { http2: certificates, tools: { ...tools, lost: (x) => x.reset() } });
      const command = allowing({ net: '--allow-net=localhost', read: [certificates.caFile], more: ['--allow-sys'] });
      const url = `https://localhost:${server.port}/mcp`;
      const client = launch(t, [url, '--no-oauth', '--ca-file', certificates.caFile], { command });
      await client.handshake();
      assert.equal((await client.error(client.call('lost'))).data.code, 'connection_lost');
      for (const call of Object.keys(tools).map((each) => client.call(each, { text: 'x'.repeat(200_000) })))
        assert.deepEqual(await client.result(call), JSON.parse(server.runOf(call).results[0]));
      assert.deepEqual([server.runs.length, server.runs[1].httpVersion], [4, '2.0']);
    });

    test('runs a header command', async (t) => {
      const { server } = await connected(t, ['--no-oauth', '--header-command', 'echo X-A: 1'], {
        command: allowing({ more: ['--allow-run=/bin/sh'] }),
      });
      assert.equal(server.log[0].headers['x-a'], '1');
    });

    test('signs in by the printed URL, and needs no second sign-in', async (t) => {
      const server = await scripted(t);
      server.guard = new Guard(server, await scripted(t, { resource: server.url }, Authority));
      const folder = scratch(t);
      const command = allowing({ read: [folder], more: [`--allow-write=${folder}`, '--allow-sys=hostname'] });
      const env = { MCP_GANGWAY_CONFIG_DIR: folder, DBUS_SESSION_BUS_ADDRESS: `unix:path=${folder}/no-bus` };
      const bridge = () => launch(t, [server.url, '--no-browser'], { command, env });
      const first = bridge();
      const greeting = first.handshake();
      const url = await until(() => /open (http\S+)\n/.exec(first.bridge.stderr)?.[1], 'a prompt');
      assert.match((await new Browser().visit(url)).url.search, /code=/);
      await greeting;
      const second = bridge();
      await second.handshake();
      await second.result(second.call());
    });

    test('runs a protected server, and ends it on SIGTERM', async (t) => {
      const client = await running(t, [], [], { command: allowing({ more: ['--allow-run'] }) });
      const { claims, env } = await client.whoami();
      assert.equal(claims.sub, 'mcp-gangway');
      client.bridge.child.kill('SIGTERM');
      assert.equal(await ending(client), 'code 143');
      await assert.rejects(fetch(`http://127.0.0.1:${env.PORT}/`));
    });
  });
}
