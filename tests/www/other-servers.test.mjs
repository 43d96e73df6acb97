// The page against servers that it was not made for.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createServer as createEverything } from '@modelcontextprotocol/server-everything/dist/server/index.js';
import { at, finish, freePort, serve, until } from '../support/basics.mjs';
import { startHandshakeServer, startModernServer } from '../support/sdk-servers.mjs';
import { serveFolder } from '../support/site.mjs';
import { allowPages, startSite, visit } from './visitor.mjs';

const site = await startSite();

const SESSION = crypto.randomUUID();

/** Serves one session of an SDK 1.x server on loopback, and connects the page to it. */
async function connectedTo(t, server) {
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => SESSION });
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
  const { panel, result, button, field, choose, use } = await connectedTo(t, server);
  await panel.getByLabel('maybe').fill('3');
  await panel.getByLabel('colour').selectOption('green');
  await button('Fill in nested').click();
  await field('nested.a').fill('1.5');
  await panel.getByLabel('constructor').fill('naïve 🚢');
  await use();
  const sent = JSON.parse(await result.locator('pre').innerText());
  const typed = { maybe: 3, colour: 'green', nested: { a: 1.5 }, constructor: 'naïve 🚢' };
  assert.deepEqual(sent, { ...typed, hugeDefault: 2 ** 63 });
  await choose('Resources');
  await panel.getByText('This definition cannot be used').waitFor();
});

test('the reference server: every tool is called, and each kind of result is shown', async (t) => {
  const { server, cleanup } = createEverything();
  t.after(() => cleanup(SESSION));
  const { page, panel, dialog, result, button, field, choose, use, alert } = await connectedTo(t, server);
  const done = (words) => result.getByText(words).first().waitFor();
  /** For each tool: what is typed, and what its result says or what is done after the button has been pressed. */
  const uses = {
    echo: [{ message: 'ahoy' }, /Echo: ahoy/],
    'get-annotated-message': [{ messageType: 'success' }, /completed successfully/],
    'get-env': [{}, /"PATH"/],
    'get-resource-links': [
      {},
      async () => {
        await button('Read').nth(1).click();
        await done(/This is a plaintext resource/);
      },
    ],
    'get-resource-reference': [{}, /demo:\/\/resource\/dynamic\/text\/1/],
    'get-structured-content': [{ location: 'Chicago' }, /"temperature": \d+/],
    'get-sum': [{ a: '2', b: '-0.5' }, /is 1\.5/],
    'get-tiny-image': [{}, () => result.getByRole('img').evaluate((image) => image.decode())],
    // By default this tool would fetch a file from the internet.
    'gzip-file-as-resource': [
      { name: 'note.txt.gz', data: 'data:text/plain,ahoy' },
      async () => {
        await button('Read').click();
        const [download] = await Promise.all([page.waitForEvent('download'), result.getByRole('link').click()]);
        assert.equal(download.suggestedFilename(), 'note.txt.gz');
        assert.equal(String(gunzipSync(readFileSync(await download.path()))), 'ahoy');
      },
    ],
    'toggle-simulated-logging': [{}, /Started/],
    'toggle-subscriber-updates': [{}, /Started/],
    'trigger-long-running-operation': [{ duration: '0.2', steps: '2' }, /operation completed/],
    'trigger-elicitation-request': [
      {},
      async () => {
        await dialog.getByLabel('String required').fill('Ada');
        for (const [name, wrong, reason, right] of [
          ['email', 'ada', /email: .*format "email"/, ''],
          ['integer', '101', /integer: 101 is greater than 100/, '100'],
        ]) {
          await field(name).fill(wrong);
          await button('Send').click();
          await alert(reason);
          await field(name).fill(right);
        }
        await dialog.getByLabel('Guitar').uncheck();
        await button('Send').click();
        await alert(/too few items/);
        await dialog.getByLabel('Piano').check();
        await dialog.getByLabel('Salmon').check();
        await dialog.getByLabel('Legacy Titled').selectOption('Birds');
        await button('Send').click();
        const { content } = JSON.parse((await result.getByText('Raw result').innerText()).replace('Raw result:', ''));
        assert.deepEqual(
          [content.name, content.number, content.titledMultipleSelectEnum, content.legacyTitledEnum, content.check],
          ['Ada', 3.14, ['fish-1', 'fish-2'], 'pet-3', undefined],
        );
      },
    ],
    'trigger-url-elicitation': [
      { url: `${site.url}signed-in.html` },
      async () => {
        await dialog.getByRole('link', { name: `Open ${new URL(site.url).host}` }).click();
        await done('User completed');
      },
    ],
    'simulate-research-query': [{ topic: 'tides' }, /Research Report: tides/],
  };
  await choose('trigger-url-elicitation');
  const listed = await page.getByRole('tablist', { name: 'Tools' }).locator('code').allInnerTexts();
  assert.deepEqual(listed.toSorted(), Object.keys(uses).toSorted());
  for (const [name, [values, then]] of Object.entries(uses)) {
    await page.getByRole('searchbox').fill(name);
    for (const [path, value] of Object.entries(values)) {
      const isChoice = await field(path).evaluate((control) => control.tagName === 'SELECT');
      await (isChoice ? field(path).selectOption(value) : field(path).fill(value));
    }
    await button('Call tool').click();
    await (then instanceof RegExp ? done(then) : then());
    await result.getByRole('status').getByText('Done').waitFor();
  }

  await page.getByRole('searchbox').fill('trigger-url-elicitation');
  await field('errorPath').check();
  await use('Failed');
  assert.equal(await result.getByRole('link').getAttribute('href'), 'https://modelcontextprotocol.io/');

  await button('Client configuration').click();
  await dialog.getByText('"mcp-servers-everything": {').waitFor();
  await button('Close').click();

  await choose('Resources');
  assert.match(await use(), /text\/markdown/);
  await choose('Any URI');
  await field('uri').fill('demo://resource/dynamic/text/7');
  assert.match(await use(), /Resource 7/);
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
  await page.getByLabel('Server URL').fill(first.url);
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
  const { page, button, connect, copied, alert: says } = await visit(t, site);
  await connect((await startHandshakeServer(t)).url);
  await says(/is up, but does not allow this page/);
  assert.match(
    await copied(page.getByRole('alert')),
    /^Access-Control-Allow-Origin: http:\/\/127[^]*Expose-Headers: Mcp-Session-Id/,
  );
  await connect(`${site.open}/nowhere`);
  await says(/HTTP 404/);
  await connect(`127.0.0.1:${await freePort()}/mcp`);
  await says(/could not be reached. Check that the server is running/);
  await connect('not an address');
  await says(/This is not an address/);
  await connect(site.open.replace('http:', 'ftp:'));
  await says(/Invalid address/);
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
