// `servers` in the library's options.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createBridge, createTransport, memoryStore } from '../../pkg/node.js';
import { until } from '../support/basics.mjs';
import { connect, startServer } from '../support/sdk.mjs';

const url = 'https://mcp.example/mcp';

test('a mistake is thrown, and names its place', async () => {
  const mistakes = {
    servers: { servers: {} },
    url: { servers: { a: { url } }, url },
    token: { servers: { a: { url } }, token: 'for-whom' },
    headers: { servers: { a: { url } }, headers: { 'X-Key': 'for-whom' } },
    'oauth.client': { servers: { a: { url } }, oauth: { client: { client_id: 'for-whom' } } },
    'servers.b': { servers: { a: { url }, b: url } },
    'servers.b.url': { servers: { a: { url }, b: {} } },
    'servers.b.oauth.scope': { servers: { b: { url, oauth: { scope: 1 } } } },
    'servers.b.log': { servers: { b: { url, log() {} } } },
    'servers.b.prefix': { servers: { b: { url, prefix: 'no spaces' } } },
    prefix: { url, prefix: 'alone' },
  };
  for (const [option, options] of Object.entries(mistakes))
    await assert.rejects(createBridge(options), { code: 'invalid_option', option });
});

test('each server has its own fetch, and events name it', async (t) => {
  const [first, second] = [await startServer(t, 'handshake'), await startServer(t, 'modern')];
  const [fetched, events] = [new Set(), []];
  const own = (target, init) => (fetched.add(target), fetch(target, init));
  const servers = { first: { url: first.url, fetch: own }, second: { url: second.url } };
  const peer = await connect(t, 'handshake', createTransport({ servers, onEvent: (event) => events.push(event) }));
  assert.equal(await peer.text('second_echo', { text: 'two' }), 'two');
  assert.deepEqual([...fetched], [first.url]);
  const exchanges = events.filter(({ type }) => type === 'http').map((event) => `${event.server} ${event.url}`);
  assert.deepEqual([...new Set(exchanges)].toSorted(), [`first ${first.url}`, `second ${second.url}`]);
});

test('a server that is down keeps its list from the last run, and its return is announced', async (t) => {
  let isDown = false;
  const flaky = await startServer(t, 'handshake', { guard: (_, response) => isDown && response.writeHead(500).end() });
  const [store, written] = [memoryStore(), []];
  const watched = { ...store, set: (key, text) => (written.push(key), store.set(key, text)) };
  const open = (kept) =>
    connect(t, 'handshake', createTransport({ servers: { flaky: { url: flaky.url } }, store: kept }));
  const { tools } = await (await open(watched)).client.listTools();
  await until(() => written.length > 0, 'the list to be stored');

  isDown = true;
  const [remembering, fresh] = [await open(store), await open(memoryStore())];
  assert.deepEqual((await remembering.client.listTools()).tools, tools);
  assert.deepEqual((await fresh.client.listTools()).tools, []);
  await assert.rejects(remembering.call('flaky_echo'), /"flaky".*500/);

  isDown = false;
  assert.equal(await remembering.text('flaky_echo', { text: 'back' }), 'back');
  await until(() => fresh.heard('notifications/tools/list_changed')[0], 'an announcement');
  assert.deepEqual((await fresh.client.listTools()).tools, tools);
});

test('what the shared policy hides, no server shows', async (t) => {
  const server = await startServer(t, 'handshake');
  const own = { url: server.url, tools: ['*_note', 'echo'] };
  const namesUnder = async (shared, more) => {
    const peer = await connect(t, 'handshake', createTransport({ ...shared, servers: { a: { ...own, ...more } } }));
    return (await peer.client.listTools()).tools.map(({ name }) => name);
  };
  assert.deepEqual(await namesUnder({ readOnly: true }, { readOnly: false }), ['a_read_note']);
  assert.deepEqual(await namesUnder({ ignoreTools: ['delete*'] }, { ignoreTools: ['echo'] }), ['a_read_note']);
});

test('odd names can be called, and a link leads to its server unless two have made it', async (t) => {
  const uri = 'file:///report.txt';
  const fetch = async (target, { method, body }) => {
    const { id, params, method: asked } = method === 'POST' ? await new Response(body).json() : {};
    if (id === undefined) return new Response(null, { status: method === 'POST' ? 202 : 405 });
    const result = {
      initialize: { ...params, capabilities: { tools: {}, resources: {} }, serverInfo: params?.clientInfo },
      'tools/list': { tools: [{ name: 'make a/link', inputSchema: { type: 'object' } }] },
      'tools/call': { content: [{ type: 'resource_link', name: params?.name, uri }] },
      'resources/read': { contents: [{ uri, text: target }] },
    }[asked];
    return Response.json({ jsonrpc: '2.0', id, result: result ?? { resources: [], resourceTemplates: [] } });
  };
  const servers = { prod: { url: 'https://prod.example/' }, stage: { url: 'https://stage.example/' } };
  const peer = await connect(t, 'handshake', createTransport({ servers, fetch }));
  const [prod, stage] = (await peer.client.listTools()).tools.map(({ name }) => name);
  assert.match(prod, /^prod_make-a-link-[\da-f]{6}$/);
  assert.equal((await peer.call(prod)).content[0].name, 'make a/link');
  assert.equal((await peer.client.readResource({ uri })).contents[0].text, 'https://prod.example/');
  await peer.call(stage);
  await assert.rejects(peer.client.readResource({ uri }), /"prod" and "stage"/);
});
