// What is shown is what was received, from servers that misbehave.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { startHandshakeServer } from '../support/sdk-servers.mjs';
import { eventStream, says, startMock, tool } from './mock-server.mjs';
import { allowPages, startSite, visit } from './visitor.mjs';

const site = await startSite();

/** A server whose tools are these functions. */
const serveTools = (t, tools, definitions = {}) =>
  startMock(t, {
    'tools/list': () => ({ tools: Object.keys(tools).map((name) => tool(name, definitions[name])) }),
    'tools/call': (params, exchange) => tools[params.name](exchange, params),
  });

const stop = ({ server }) => server.close().closeAllConnections();
const restart = ({ server, port }) => once(server.listen(port, '127.0.0.1'), 'listening');

test('a large number keeps its digits, on the page and in what is copied', async (t) => {
  const structuredContent = { id: JSON.rawJSON('1234567890123456789') };
  const server = await serveTools(t, { find: () => ({ content: [], structuredContent }) });
  const { result, timeline, use, copied } = await visit(t, site, server.url);
  assert.match(await use(), /"id": 1234567890123456789/);
  assert.equal(await copied(result), '{\n  "id": 1234567890123456789\n}');
  await timeline.getByText('result tools/call find').click();
  assert.match(await copied(timeline), /"jsonrpc"[^]*"id": 1234567890123456789/);
});

test("structured content and an error's data are shown with their keys in order and their digits", async (t) => {
  const json = '{"z":-0,"2025":1.10,"2024":[{"2":1e400,"1":9007199254740993}],"__proto__":5}';
  const answer =
    (member) =>
    ({ id, response }) =>
      response.writeHead(200, { 'content-type': 'application/json' }).end(`{"jsonrpc":"2.0","id":${id},${member}}`);
  const error = `{"code":-1,"message":"no","data":${json}}`;
  const server = await serveTools(t, {
    years: answer(`"result":{"content":[],"structuredContent":${json}}`),
    refuse: answer(`"error":${error}`),
  });
  const { result, choose, use } = await visit(t, site, server.url);
  const shown = async (within) => (await within.locator('pre.code').innerText()).replaceAll(/\s/g, '');
  await use();
  assert.equal(await shown(result), json);
  await choose('refuse');
  await use('Failed');
  assert.equal(await shown(result), json);
  await result.getByText('Error as JSON').click();
  assert.equal(await shown(result.locator('details')), error);
});

test('a failure shows its status, headers and whole body without credentials, and who reported it', async (t) => {
  const server = await serveTools(t, {
    crash({ request, response }) {
      response.writeHead(500, { 'content-type': 'text/plain', 'x-trace': 'abc', 'access-control-expose-headers': '*' });
      const { authorization, 'x-key': key } = request.headers;
      response.end(
        `${'  at frame\n'.repeat(200)}KeyError: tide, for ${authorization.slice(7)} and ${encodeURIComponent(key)}`,
      );
    },
    // A gateway's errors have the very form of the bridge's own.
    refuse: ({ reply }) => reply({ error: { code: -32603, message: 'No upstream', data: { code: 'timeout' } } }),
    hide({ response }) {
      response.removeHeader('access-control-allow-origin');
      response.writeHead(500).end();
    },
  });
  const { page, timeline, button, connect, choose, use } = await visit(t, site);
  await page.getByLabel('Server URL').fill(server.url);
  await button('Options').click();
  await page.getByLabel('Headers').fill('Authorization: Bearer hunter2-token\nX-Key: hunter2/key=');
  await connect();
  await use('Failed');
  await page.getByText('KeyError: tide, for [redacted] and [redacted]').waitFor();
  const shown = await page.getByRole('alert').innerText();
  assert.match(shown, /Reported by mcp-gangway[^]*HTTP 500\n[^]*x-trace: abc/);
  assert.doesNotMatch(shown, /JSON-RPC error/);
  await timeline.getByText('No answer tools/call crash').waitFor();
  for (const row of await timeline.locator('summary').all()) await row.click();
  assert.doesNotMatch(await page.content(), /hunter2/);

  await choose('refuse');
  assert.match(await use('Failed'), /No upstream\s+JSON-RPC error -32603 from the server/);
  await choose('hide');
  assert.match(await use('Failed'), /is up, but[^]*Access-Control-Allow-Headers: .*Mcp-Session-Id.*x-key/);
});

test('a 401 without OAuth speaks of Options, and of no flag', async (t) => {
  const server = await startMock(t, {
    initialize: (_, { response }) => response.writeHead(401).end('Who goes there?'),
  });
  const { page, alert } = await visit(t, site, server.url);
  await alert(/under Options/);
  assert.doesNotMatch(await page.getByRole('alert').innerText(), /--[a-z]/);
});

test('a result that a client would refuse ends the call, and is not called done', async (t) => {
  const outputSchema = { type: 'object', properties: { miles: { type: 'number' } }, required: ['miles'] };
  const cases = {
    nothing: [null, /The result is null/],
    mistyped: [
      { content: [], structuredContent: { miles: 'far' } },
      /structuredContent\/miles breaks[^]*"miles": "far"/,
    ],
    unstructured: [says('far'), /has no structuredContent/],
    strange: [{ content: [{ type: 'video' }], structuredContent: { miles: 1 } }, /content\/0[^]*"type": "video"/],
  };
  const each = (make) => Object.fromEntries(Object.keys(cases).map((name) => [name, make(name)]));
  const server = await serveTools(
    t,
    each((name) => () => cases[name][0]),
    each(() => ({ outputSchema })),
  );
  const { choose, use } = await visit(t, site, server.url);
  for (const [name, [, reason]] of Object.entries(cases)) {
    await choose(name);
    assert.match(await use('Invalid'), reason);
  }
});

test('a list is read to its end, an odd entry hides no other, and an exact name comes first', async (t) => {
  const odd = [null, { title: 7 }, { name: 'bare', description: {} }, tool('get_0')];
  const server = await startMock(t, {
    'tools/list': ({ cursor = 0 }) =>
      cursor < 70
        ? { tools: [tool(`get_${cursor}`)], nextCursor: `${Number(cursor) + 1}` }
        : { tools: [...odd, tool('get')] },
    'tools/call': ({ name }) => says(`called ${name}`),
    'resources/list': { resources: [{ uri: 'x://one', name: 'one' }], nextCursor: 'again' },
  });
  const { page, choose, use, alert } = await visit(t, site, server.url);
  await choose('Tools 72');
  await alert('lack a name or URI of their own: 3');
  for (const name of ['get', 'bare']) {
    await page.getByRole('searchbox').fill(name);
    assert.match(await use(), new RegExp(`called ${name}$`, 'm'));
  }
  await choose('Resources');
  await alert('repeats a cursor');
  await choose('x://one');
});

test('a result stays when its tool leaves the list', async (t) => {
  const tools = {
    once({ id, response }) {
      delete tools.once;
      const send = eventStream(response);
      send({ method: 'notifications/tools/list_changed' });
      send({ id, result: says('the only time') });
      response.end();
    },
    other() {},
  };
  const { panel, result, use } = await visit(t, site, (await serveTools(t, tools)).url);
  await use();
  await panel.getByText('No longer listed').waitFor();
  await result.getByText('the only time').waitFor();
});

test('progress folds into one row, and a row that is opened comes into view', async (t) => {
  const server = await serveTools(t, {
    count({ id, response }, { _meta: { progressToken } }) {
      const send = eventStream(response);
      for (let progress = 1; progress <= 5000; progress++) {
        send({ method: 'notifications/progress', params: { progressToken, progress, total: 5000 } });
      }
      send({ id, result: says('counted') });
      response.end();
    },
  });
  const { page, timeline, use } = await visit(t, site, server.url);
  await page.setViewportSize({ width: 1280, height: 400 });
  await use();
  assert.match(
    await timeline.innerText(),
    /tools\/call count[^]*progress 5000\/5000 ×5000[^]*result tools\/call count/,
  );
  assert.ok((await timeline.getByRole('listitem').count()) < 30);
  await timeline.getByText('result tools/call count').click();
  const { y, height } = await timeline.locator('pre').boundingBox();
  assert.ok(y >= 0 && y + height <= 400, `The message is at ${y} to ${y + height}`);
});

test(
  'a server that stops is shown as down, and its restart brings the new version and tools',
  { concurrency: true },
  (t) =>
    Promise.all([
      t.test('without sessions', async (t) => {
        const schema = (properties) => ({ inputSchema: { type: 'object', properties } });
        const [tools, definitions] = [{ old: () => says('old') }, { old: schema({ kept: { type: 'string' } }) }];
        const server = await serveTools(t, tools, definitions);
        const { page, field, choose, use, alert } = await visit(t, site, server.url);
        await field('kept').fill('typed before');
        stop(server);
        await alert('The server does not answer');
        const said = await use('Failed');
        assert.match(said, /no longer answers/);
        assert.doesNotMatch(said, /CORS|Access-Control/i);

        [server.version, tools.fresh] = ['2.0', () => says('fresh')];
        definitions.old = schema({ added: { type: 'number' }, kept: { type: 'string' } });
        await restart(server);
        await page.getByText('2.0 · MCP').waitFor();
        await field('added').waitFor();
        assert.equal(await field('kept').inputValue(), 'typed before');
        await choose('fresh');
        assert.equal(await page.getByText('The server does not answer').count(), 0);
      }),
      t.test('with sessions', async (t) => {
        const first = await startHandshakeServer(t, { guard: allowPages });
        const { page, timeline, choose, use, alert } = await visit(t, site, first.url);
        await timeline.getByText('GET /mcp').waitFor();
        stop(first);
        await alert('The server does not answer');

        const next = new McpServer({ name: 'next', version: '2.0' });
        next.registerTool('fresh', {}, () => says('from the next version'));
        const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => 'next-session' });
        await next.connect(transport);
        t.after(() => next.close());
        first.server.removeAllListeners('request').on('request', (request, response) => {
          if (allowPages(request, response)) return;
          const isLost = (request.headers['mcp-session-id'] ?? 'next-session') !== 'next-session';
          return isLost ? response.writeHead(404).end() : transport.handleRequest(request, response);
        });
        await restart(first);
        await page.getByText('2.0 · MCP').waitFor();
        await choose('fresh');
        assert.match(await use(), /from the next version/);
      }),
    ]),
);
