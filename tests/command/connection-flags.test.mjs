import assert from 'node:assert/strict';
import { createServer } from 'node:net';
import { describe, test } from 'node:test';
import { SseServer } from '../acceptance/faults/lib/sse-server.mjs';
import { serve, until } from '../support/basics.mjs';
import { COMMAND, connected, ending, fileWith, launch, openingError, scripted } from '../support/command.mjs';
import { startServer } from '../support/sdk.mjs';

describe('the flag', { concurrency: 2 }, () => {
  const transports = {
    'http-first': { first: 'POST', streamable: true, sse: true },
    'sse-first': { first: 'GET', streamable: true, sse: true },
    'http-only': { first: 'POST', streamable: true, sse: false },
    'sse-only': { first: 'GET', streamable: false, sse: true },
  };
  for (const [name, expected] of Object.entries(transports)) {
    test(`--transport ${name} reaches the servers that it should`, async (t) => {
      for (const [kind, server] of [
        ['streamable', await scripted(t)],
        ['sse', await scripted(t, {}, SseServer)],
      ]) {
        const client = launch(t, [server.url, '--transport', name]);
        const answer = await client.answer(client.send(client.draftInitialize()));
        assert.deepEqual([server.log[0].verb, 'result' in answer], [expected.first, expected[kind]], kind);
      }
    });
  }

  test('--protocol decides who is asked first, and whether eras are translated', async (t) => {
    const [plain, auto] = [await connected(t), await connected(t, ['--protocol', 'auto'])];
    assert.equal(plain.server.log[0].method, 'initialize');
    assert.deepEqual(plain.server.log[0].params.clientInfo, { name: 'gauntlet', version: '1.0.0' });
    assert.equal(auto.server.log[0].method, 'server/discover');
    const { url } = await startServer(t, 'modern');
    assert.equal((await launch(t, [url]).handshake()).serverInfo.name, 'sdk-server');
    await openingError(launch(t, [url, '--protocol', 'legacy']));
  });

  test('--disable-cookies stops the cookies that are otherwise sent back', async (t) => {
    const script = { tools: { set: (x) => x.json(x.answer(), 200, { 'set-cookie': ['node=7; Path=/', 'b=2'] }) } };
    const cases = [
      [[], 'b=2; node=7'],
      [['--disable-cookies'], undefined],
      [['--header', 'Cookie: own=1'], 'own=1'],
    ];
    for (const [flags, expected] of cases) {
      const { server, client } = await connected(t, flags, { script });
      await client.result(client.call('set'));
      await client.result(client.call());
      assert.equal(server.runs[1].headers.cookie?.split('; ').sort().join('; '), expected);
    }
  });

  test('--headers-timeout and --body-timeout end a silent call, and the next one works', async (t) => {
    const script = { tools: { mute() {}, stalled: (x) => x.stream() } };
    const { client } = await connected(t, ['--headers-timeout', '2', '--body-timeout', '2'], { script });
    const [mute, stalled] = [client.call('mute'), client.call('stalled')];
    assert.match((await client.error(mute)).message, /2 s.*--headers-timeout/);
    assert.match((await client.error(stalled)).message, /2 s.*--body-timeout/);
    await client.result(client.call());
  });

  test('--headers-timeout and --body-timeout take 0 for no limit', async (t) => {
    const script = { tools: { slow: (x) => setTimeout(() => x.json(x.answer()), 200) } };
    const { client } = await connected(t, ['--headers-timeout', '0', '--body-timeout', '0'], { script });
    await client.result(client.call('slow'));
  });

  test('--connect-timeout ends a TLS handshake that gets no answer', async (t) => {
    const { port } = await serve(
      t,
      createServer((socket) => socket.on('error', () => {}).resume()),
    );
    const client = launch(t, [`https://127.0.0.1:${port}/mcp`, '--connect-timeout', '0.5']);
    assert.match((await openingError(client)).message, /timeout: 500ms/);
  });

  test('--ipv4 asks the resolver for IPv4 addresses alone', async (t) => {
    const spy = `const dns = require('node:dns'), { lookup } = dns;
      dns.lookup = (host, options, done) => lookup(host, options, done, console.error('family', options.family ?? 0));`;
    const command = [COMMAND[0], '--require', fileWith(t, spy, 'spy.cjs'), COMMAND[1]];
    const { port } = await scripted(t);
    for (const [flags, family] of [
      [[], '0'],
      [['--ipv4'], '4'],
    ]) {
      const client = launch(t, [`http://localhost:${port}/mcp`, ...flags], { command });
      await client.handshake();
      assert.equal(await until(() => /family (\d)/.exec(client.bridge.stderr)?.[1]), family);
    }
  });

  test('--ping-interval pings the server, unseen by the client', async (t) => {
    const { server, client } = await connected(t, ['--keep-alive', '--ping-interval', '0.1']);
    await until(() => server.log.filter((x) => x.method === 'ping').length >= 3);
    assert.deepEqual([client.strays, client.inbox], [[], []]);
  });

  test('--ignore-tool and --tools hide and block', async (t) => {
    const script = { tools: { DeleteAll() {}, read_a() {}, read_b() {} } };
    const cases = [
      [
        ['--ignore-tool', 'delete*', '--ignore-tool', '*_B'],
        ['echo', 'read_a'],
      ],
      [
        ['--tools', 'read_b, ec*'],
        ['echo', 'read_b'],
      ],
    ];
    for (const [flags, listed] of cases) {
      const { server, client } = await connected(t, flags, { script });
      const { tools } = await client.result(client.request('tools/list'));
      assert.deepEqual(
        tools.map(({ name }) => name),
        listed,
      );
      await client.error(client.call('DeleteAll'));
      assert.deepEqual(server.runs, []);
    }
  });

  test('--read-only keeps the tools that are annotated so', async (t) => {
    const tools = [{ name: 'echo' }, { name: 'look', annotations: { readOnlyHint: true } }];
    const intercept = (x) => x.method === 'tools/list' && (x.json(x.answer({ tools })), true);
    const { server, client } = await connected(t, ['--read-only'], { script: { intercept } });
    assert.deepEqual((await client.result(client.request('tools/list'))).tools, [tools[1]]);
    await client.error(client.call());
    assert.deepEqual(server.runs, []);
  });

  test('--max-message-size refuses a large message in either direction', async (t) => {
    const text = 'x'.repeat(5000);
    const script = { tools: { large: (x) => x.json(x.answer({ content: [{ type: 'text', text }] })) } };
    const { client } = await connected(t, ['--max-message-size', '4KiB'], { script });
    for (const call of [client.call('echo', { text }), client.call('large')])
      assert.match((await client.error(call)).message, /--max-message-size/);
    await client.result(client.call('echo', { text: text.slice(2000) }));
  });

  test('--silent drops the warnings that are otherwise logged', async (t) => {
    for (const [flags, expected] of [
      [[], /^mcp-gangway: Ignoring 1 line/],
      [['--silent'], /^$/],
    ]) {
      const { client } = await connected(t, [...flags, '--header-command', 'echo hello && echo X-A: 1']);
      client.closeStdin();
      assert.equal(await ending(client), 'code 0');
      assert.match(client.bridge.stderr, expected);
    }
  });
});
