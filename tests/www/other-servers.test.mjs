// The page against servers that it was not made for.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createServer as createEverything } from '@modelcontextprotocol/server-everything/dist/server/index.js';
import { at, finish, serve, until } from '../support/basics.mjs';
import { startHandshakeServer, startModernServer } from '../support/sdk-servers.mjs';
import { serveFolder } from '../support/site.mjs';
import { allowPages, startSite, visit } from './visitor.mjs';

const site = await startSite();

/** Serves one session of an SDK 1.x server on loopback, and connects the page to it. */
async function connectedTo(t, server) {
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => crypto.randomUUID() });
  await server.connect(transport);
  t.after(() => server.close());
  const { origin } = await serve(t, (...exchange) => allowPages(...exchange) || transport.handleRequest(...exchange));
  const user = await visit(t, site);
  await user.connect(`${origin}/mcp`);
  return user;
}

/** `results` are by method; a function gets the request's parameters. */
function scripted(info, results) {
  const server = new Server(info, { capabilities: { tools: {}, resources: {} }, instructions: info.name });
  server.fallbackRequestHandler = async ({ method, params }) =>
    typeof results[method] === 'function' ? results[method](params, server) : results[method];
  return server;
}

const NO_RESOURCES = { 'resources/list': { resources: [] }, 'resources/templates/list': { resourceTemplates: [] } };

test('HTML from a server stays text, wherever it is shown', async (t) => {
  const HTML = '<img id="planted" src="x" onerror="document.title=1"><b>bold</b>';
  const properties = { [HTML]: { enum: [HTML], default: HTML, description: HTML } };
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" onload="top.document.title=1" width="9" height="9"/>';
  const server = scripted(
    { name: HTML, version: HTML },
    {
      ...NO_RESOURCES,
      'tools/list': {
        tools: [{ name: 'tool', title: HTML, description: HTML, inputSchema: { type: 'object', properties } }],
      },
      async 'tools/call'(_, self) {
        const params = { mode: 'url', message: HTML, url: 'javascript:document.title=1', elicitationId: '1' };
        await self.elicitInput(params);
        const content = [
          { type: 'text', text: HTML },
          { type: 'image', mimeType: 'image/svg+xml', data: btoa(svg) },
          { type: 'resource', resource: { uri: 'test://page', mimeType: 'text/html', blob: btoa(HTML) } },
          { type: 'resource_link', name: HTML, uri: 'javascript:document.title=1' },
        ];
        return { content };
      },
    },
  );
  const { page, panel, dialog, result, button } = await connectedTo(t, server);
  assert.equal(await panel.locator('.description').innerText(), HTML);
  await button('Call tool').click();
  await dialog.getByText(HTML).waitFor();
  assert.equal(await dialog.getByRole('link').count(), 0);
  await button('Decline').click();
  await result.getByText(HTML, { exact: true }).waitFor();
  await result.getByRole('img').evaluate((image) => image.decode());
  assert.match(await result.getByRole('link').getAttribute('href'), /^data:application\/octet-stream;/);
  for (const summary of await page.locator('summary').all()) await summary.click();
  assert.equal(await page.locator('#planted, b:text-is("bold")').count(), 0);
  assert.match(await page.title(), /^mcp-gangway/);
});

test('generated, odd and broken schemas give a form that sends what was typed', async (t) => {
  const properties = {
    maybe: { anyOf: [{ type: 'integer' }, { type: 'null' }], default: null },
    colour: { $ref: '#/$defs/Colour' },
    nested: { type: 'object', properties: { a: { type: 'number' } } },
    loop: { $ref: '#/$defs/Loop' },
    constructor: { type: 'string' },
    broken: { type: 7, enum: 'x', title: {}, description: [] },
    wrongDefault: { type: 'array', items: { enum: ['a', 'b'] }, default: 'z' },
    unoffered: { enum: ['a', 'b'], default: 'z' },
    hugeDefault: { type: 'integer', default: 2 ** 63 },
    textDefault: { type: 'integer', default: 'many' },
  };
  const $defs = { Colour: { enum: ['red', 'green'] }, Loop: { $ref: '#/$defs/Loop' } };
  const server = scripted(
    { name: 'odd', version: '1' },
    {
      ...NO_RESOURCES,
      'tools/list': { tools: [{ name: 'odd', inputSchema: { type: 'object', properties, $defs } }] },
      'tools/call': (params) => ({ content: [{ type: 'text', text: JSON.stringify(params.arguments) }] }),
      'resources/templates/list': { resourceTemplates: [{ name: 'unclosed', uriTemplate: 'test://{' }] },
    },
  );
  const { panel, result, choose, use } = await connectedTo(t, server);
  await panel.getByLabel('maybe').fill('3');
  await panel.getByLabel('colour').selectOption('green');
  await panel.getByLabel('nested').fill('{"a": 1.5}');
  await panel.getByLabel('constructor').fill('naïve 🚢');
  await use();
  const sent = JSON.parse(await result.locator('pre').innerText());
  assert.deepEqual(sent, { maybe: 3, colour: 'green', nested: { a: 1.5 }, constructor: 'naïve 🚢' });
  await choose('Resources');
  await panel.getByText('This definition cannot be used').waitFor();
});

test('the reference server: every tool has a form, and each kind of result is shown', async (t) => {
  const { server, cleanup } = createEverything();
  t.after(() => cleanup());
  const { page, panel, dialog, result, button, choose, use } = await connectedTo(t, server);
  await choose('trigger-url-elicitation');
  const tools = await page.getByRole('tablist', { name: 'Tools' }).getByRole('tab').all();
  assert.ok(tools.length > 12);
  for (const tool of tools) {
    await tool.click();
    await button('Call tool').waitFor();
  }

  await page.getByRole('searchbox').fill('get-sum');
  await panel.getByLabel(/^a\b/).fill('2');
  await panel.getByLabel(/^b\b/).fill('-0.5');
  assert.match(await use(), /is 1\.5/);
  await page.getByRole('searchbox').clear();
  await choose('get-tiny-image');
  await use();
  await result.getByRole('img').evaluate((image) => image.decode());
  await choose('get-resource-links');
  assert.match(await use(), /demo:\/\/resource/);
  await choose('get-structured-content');
  await panel.getByLabel('location').selectOption('Chicago');
  assert.match(await use(), /"temperature": \d+/);

  await choose('trigger-elicitation-request');
  await button('Call tool').click();
  await dialog.getByLabel('String required').fill('Ada');
  await dialog.getByLabel('Salmon').check();
  await dialog.getByLabel('Legacy Titled').selectOption('Birds');
  await button('Send').click();
  const { content } = JSON.parse((await result.getByText('Raw result').innerText()).replace('Raw result:', ''));
  assert.deepEqual(
    [content.name, content.number, content.titledMultipleSelectEnum, content.legacyTitledEnum, content.check],
    ['Ada', 3.14, ['fish-1', 'fish-2'], 'pet-3', undefined],
  );

  await choose('trigger-url-elicitation');
  await panel.getByLabel(/^url/).fill(`${site.url}signed-in.html`);
  await button('Call tool').click();
  await dialog.getByRole('link', { name: `Open ${new URL(site.url).host}` }).click();
  await result.getByText('User completed').waitFor();

  await button('Client configuration').click();
  await dialog.getByText('"mcp-servers-everything": {').waitFor();
  await button('Close').click();

  await choose('Resources');
  assert.match(await use(), /text\/markdown/);
  await choose('Prompts');
  await choose('args-prompt');
  await panel.getByLabel('city').fill('Bergen');
  assert.match(await use(), /weather in Bergen/);
});

test('a server of 2026-07-28 alone is translated for, and hears a cancellation', async (t) => {
  const server = await startModernServer(t, { guard: allowPages });
  const { page, dialog, result, button, connect, choose } = await visit(t, site);
  await connect(server.url);
  await page.getByText('MCP 2026-07-28, translated').waitFor();
  await choose('elicit');
  await button('Call tool').click();
  await dialog.getByLabel('colour').fill('teal');
  await button('Send').click();
  await result.getByText('accept teal').waitFor();
  await choose('wait');
  await button('Call tool').click();
  await until(() => server.waits === 1, 'the call');
  await button('Cancel').click();
  await until(() => server.cancellations === 1, 'the cancellation');
});

test('a header goes only to the server that it was typed for, and disconnecting ends the session', async (t) => {
  async function startRecording() {
    const keys = new Set();
    const guard = (request, response) => allowPages(request, response) || void keys.add(request.headers['x-key']);
    return Object.assign(await startHandshakeServer(t, { guard }), { keys });
  }
  const [first, second] = [await startRecording(), await startRecording()];
  const { page, button, connect, choose } = await visit(t, site);
  await button('Options').click();
  await page.getByLabel('Headers').fill('X-Key: secret');
  for (const server of [first, second, first]) {
    await connect(server.url);
    await choose('echo');
    await button('Disconnect').click();
    await until(() => server.sessions.size === 0 && page.workers().length === 0, 'the session and the worker to end');
  }
  assert.deepEqual([[...first.keys], [...second.keys]], [['secret'], [undefined]]);
});

test('a connection that fails says why', async (t) => {
  const { page, button, connect } = await visit(t, site);
  const says = (reason) => page.getByRole('alert').getByText(reason).waitFor();
  await connect((await startHandshakeServer(t)).url);
  await says(/For CORS, the server must allow the origin http:\/\/127/);
  await connect(`${site.open}/nowhere`);
  await says(/HTTP 404/);
  await connect(site.open.replace('http:', 'ftp:'));
  await says(/Invalid `url`/);
  await button('Options').click();
  await page.getByLabel('Headers').fill('secret');
  await connect();
  await says(/Line 1 of the headers/);
});

test('the static build works under any path, and brings its own policy', async (t) => {
  const { code, stderr } = await finish(t, process.execPath, [at('www', 'build.mjs')]);
  assert.equal(code, 0, stderr);
  const { origin } = await serveFolder(t, at('www'));
  const server = await startHandshakeServer(t, { guard: allowPages });
  const { page, connect, choose, use } = await visit(t, { ...site, url: `${origin}/dist/` });
  await connect(server.url);
  await choose('read_note');
  assert.match(await use(), /a note/);

  // A profile of its own, in which a violation is what is wanted.
  const probe = await site.browser.newPage();
  t.after(() => probe.close());
  for (const url of [page.url(), site.url]) {
    await probe.goto(url);
    await assert.rejects(probe.addScriptTag({ content: 'document.title = 1' }), /Content Security Policy/);
  }
});
