import assert from 'node:assert/strict';
import { test } from 'node:test';
import { until } from '../support/basics.mjs';
import { connected } from '../support/command.mjs';
import { ERAS, WITHOUT_DISCOVERY, connectStdio, startServer } from '../support/sdk.mjs';

const tool = (name, readOnlyHint) => ({ name, inputSchema: { type: 'object' }, annotations: { readOnlyHint } });

/** A server that lists two tools a page, and runs whatever it is sent. */
async function underPolicy(t, flags) {
  const catalog = [
    tool('get_a', true),
    tool('get_b', false),
    tool('list_clients', true),
    tool('get_c', 'true'),
    tool('drop_all'),
    tool('get_last', true),
  ];
  function intercept(x) {
    if (x.method !== 'tools/list') return false;
    const from = Number(x.params?.cursor ?? 0);
    const nextCursor = from + 2 < catalog.length ? String(from + 2) : undefined;
    x.json(x.answer({ tools: catalog.slice(from, from + 2), nextCursor }));
    return true;
  }
  const { server, client } = await connected(t, flags, { script: { intercept } });
  async function listed(cursor) {
    const { tools, nextCursor } = await client.result(client.request('tools/list', { cursor }));
    return [...tools.map(({ name }) => name), ...(nextCursor ? await listed(nextCursor) : [])];
  }
  const assertHidden = async (name) => assert.equal((await client.error(client.call(name))).data.code, 'tool_hidden');
  return { server, client, catalog, listed, assertHidden, ran: () => server.runs.map((x) => x.params.name) };
}

for (const [flags, shown] of [
  [['--tools', 'get_*,list_clients'], 'get_a get_b list_clients get_c get_last'],
  [['--ignore-tool', 'get_*', '--ignore-tool', 'DROP_*'], 'list_clients'],
  [['--read-only'], 'get_a list_clients get_last'],
  [['--tools', 'get_*', '--ignore-tool', 'get_a', '--read-only'], 'get_last'],
]) {
  test(`${flags.join(' ')} shows and runs only ${shown}, also when calls come before the list`, async (t) => {
    const { client, catalog, listed, ran } = await underPolicy(t, flags);
    const callAll = async () => {
      for (const { name } of catalog.toReversed()) await client.answer(client.call(name));
    };
    await callAll();
    assert.equal((await listed()).join(' '), shown);
    await callAll();
    assert.equal(ran().toReversed().join(' '), `${shown} ${shown}`);
  });
}

for (const flags of [['--tools', 'get_a'], ['--ignore-tool', 'drop_all'], ['--read-only']]) {
  test(`${flags[0]} cannot be evaded by a batch, or by a repeated, escaped or recased key`, async (t) => {
    const { server, client, ran } = await underPolicy(t, flags);
    const call = '"method":"tools/call"';
    for (const members of [
      `${call},"params":{"name":"drop_all","name":"get_a"}`,
      `${call},"params":{"name":"get_a","name":"drop_all"}`,
      `${call},"params":{"n\\u0061me":"drop_all","name":"get_a"}`,
      `${call},"params":{"name":"get_a","Name":"drop_all"}`,
      `${call},"params":{"n\\u0061me":"drop\\u005fall"}`,
      `${call},"params":{"name":" drop_all"}`,
      `${call},"params":{"name":["drop_all"]}`,
      `${call},"params":["drop_all"]`,
      `${call},"params":{"name":"drop_all"},"params":{"name":"get_a"}`,
      `${call},"params":{"name":"get_a"},"param\\u017f":{"name":"drop_all"}`,
      `${call},"method":"ping","params":{"name":"drop_all"}`,
      `"method":"ping","METHOD":"tools/call","params":{"name":"drop_all"}`,
      `"m\\u0065thod":"tools\\/call","params":{"name":"drop_all"}`,
      `"method":"Tools/Call","params":{"name":"drop_all"}`,
    ]) {
      const request = client.draft('tools/call');
      client.write(`{"jsonrpc":"2.0","id":${request.id},${members}}\n`);
      await client.error(request);
    }
    client.notify('tools/call', { name: 'drop_all' });

    client.allowBatches = true;
    const [hidden, allowed] = [client.draftCall('drop_all'), client.draftCall('get_a')];
    client.write(`[${hidden.text},${allowed.text}]\n`);
    await client.error(hidden);
    await client.result(allowed);
    assert.deepEqual(ran(), ['get_a']);
    assert(!server.log.some((x) => x.text.includes('drop')));
  });
}

test('--read-only follows a change, whether it is announced, listed or comes with a new session', async (t) => {
  const { server, client, catalog, listed, assertHidden, ran } = await underPolicy(t, ['--read-only']);
  await client.result(client.call('get_a'));

  catalog.splice(0, 2, tool('get_a', false), tool('get_b', true));
  await (await until(() => server.streams[0])).event({ method: 'notifications/tools/list_changed' });
  await until(() => client.inbox.length, 'the announcement');
  await assertHidden('get_a');
  await client.result(client.call('get_b'));

  catalog[1] = tool('get_b');
  await listed();
  await assertHidden('get_b');

  catalog[5] = tool('get_last', false);
  server.sessions.clear();
  await assertHidden('get_last');
  server.sessions.clear();
  await client.result(client.call('list_clients'));
  assert.deepEqual(ran(), ['get_a', 'get_b', 'list_clients']);
});

test('--read-only refuses when in doubt', async (t) => {
  const { server, client, catalog, assertHidden, ran } = await underPolicy(t, ['--read-only']);
  catalog.push(tool('get_a', false));
  await assertHidden('get_a');
  await assertHidden('never_listed');
  server.intercept = (x) => x.method === 'tools/list' && (x.send(500), true);
  await client.error(client.call('not_yet_seen'));
  assert.deepEqual(ran(), []);
});

test('a --tools pattern that matches nothing is reported with the names that exist', async (t) => {
  const { client, listed } = await underPolicy(t, ['--tools', 'get_last,gte_*']);
  await listed();
  await until(() => client.bridge.stderr.includes('matches none'), 'the report');
  assert.match(client.bridge.stderr, /"gte_\*" matches none of the server's 6 tools: drop_all, get_a, .*list_clients/);
  assert.doesNotMatch(client.bridge.stderr, /"get_last" matches/);
});

for (const clientEra of ERAS) {
  for (const serverEra of ERAS) {
    test(`the policy holds between a ${clientEra} client and a ${serverEra} server`, async (t) => {
      const server = await startServer(t, serverEra);
      const options = clientEra === 'modern' ? WITHOUT_DISCOVERY : undefined;
      const peer = await connectStdio(t, clientEra, [server.url, '--read-only'], options);
      await assert.rejects(peer.call('delete_note'), /tool policy/);
      assert.equal(await peer.text('read_note'), 'a note');
      assert.deepEqual(
        (await peer.client.listTools()).tools.map(({ name }) => name),
        ['read_note'],
      );
      assert.deepEqual(server.calls, ['read_note']);
    });
  }
}
