// --config on files as people and their editors write them.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import Ajv from 'ajv';
import { at, freePort, serve } from '../support/basics.mjs';
import { fileWith, launch, openingError, runToEnd, scripted } from '../support/command.mjs';
import { blocksOf, page } from '../support/manual.mjs';
import { startServer } from '../support/sdk.mjs';

const configWith = (t, content) =>
  fileWith(
    t,
    typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify({ mcpServers: content }),
    'mcp.json',
  );
const namesOf = async (client) => (await client.result(client.request('tools/list'))).tools.map(({ name }) => name);

async function open(t, content, { flags = [], env } = {}) {
  const client = launch(t, ['--config', configWith(t, content), ...flags], { env });
  const opened = await client.handshake();
  return { client, instructions: opened.instructions ?? '', names: await namesOf(client) };
}

test('a file reads the same however it is saved', async (t) => {
  const server = await scripted(t);
  const plain = JSON.stringify({ mcpServers: { a: { url: server.url, headers: { 'X-Team': 'blue' } } } }, null, 2);
  const forms = {
    'a BOM and CRLF': `\uFEFF${plain.replaceAll('\n', '\r\n')}`,
    'comments and trailing commas': `// Mine\n${plain.replace('"blue"', '"blue", /* for now */')}\n`,
    "VS Code's key": plain.replace('mcpServers', 'servers').replace('"url"', '"type": "http", "url"'),
    "VS Code's settings": `{ "editor.tabSize": 2, "mcp": ${plain.replace('mcpServers', 'servers')} }`,
    "Windsurf's field": plain.replace('"url"', '"serverUrl"'),
    "Gemini's field": plain.replace('"url"', '"timeout": 5000, "httpUrl"'),
    variables: plain.replace('blue', '${env:TEAM}').replace(server.url, `\${NOT_SET:-${server.url}}`),
    "Gemini's list of what is off": plain.replace(
      '"mcpServers": {',
      `"mcp": { "excluded": ["b"] }, "mcpServers": { "b": { "url": "${server.url}" },`,
    ),
    "Cursor's client": plain.replace('"url"', '"auth": { "CLIENT_ID": "mine", "scopes": ["read"] }, "url"'),
    'numbers as text': plain.replace('"url"', '"maxCalls": "${CALLS:-100}", "cookies": "false", "url"'),
    'spaces around values': plain.replace('blue', ' blue ').replace(server.url, ` ${server.url} `),
    'null for what is not set': plain.replace('"url"', '"oauth": null, "tools": null, "command": null, "url"'),
    'a command line': JSON.stringify({
      mcpServers: {
        a: {
          command: 'npx',
          args: ['-y', 'mcp-remote@latest', server.url, '--header', 'X-Team:${OWN}'],
          env: { OWN: '${TEAM}' },
        },
      },
    }),
    'one line as the command': JSON.stringify({
      servers: { a: { command: `mcp-gangway ${server.url} --header X-Team:blue` } },
    }),
  };
  for (const [form, text] of Object.entries(forms)) {
    await t.test(form, async (t) => {
      server.log.length = 0;
      assert.deepEqual((await open(t, text, { env: { TEAM: 'blue' } })).names, ['a_echo']);
      assert.deepEqual([...new Set(server.log.map(({ headers }) => headers['x-team']))], ['blue']);
    });
  }
});

test('a mistake names the file, the entry and the field, and costs only that entry', async (t) => {
  const { url } = await scripted(t);
  const mistakes = {
    slip: [{ url, readonly: true }, /no field "readonly". Did you mean "readOnly"/],
    type: [{ url, maxCalls: 'many' }, /"type": Invalid "maxCalls": expected/],
    off: [{ url, disabled: 'yes' }, /"disabled" must be true or false/],
    variable: [{ url, headers: { Authorization: 'Bearer ${NOT_SET}' } }, /"headers.Authorization" uses \$\{NOT_SET\}/],
    braces: [{ url, headers: { Authorization: 'Bearer $PATH' } }, /needs braces around its variable/],
    joined: [{ command: 'mcp-remote', args: [`${url} --read-only`] }, /must be separate arguments/],
    input: [{ url, token: '${input:token}' }, /"token" uses \$\{input:token\}, which only an editor/],
    address: [{ url: 'example.com/mcp' }, /"url"/],
    prefix: [{ url, prefix: 'a_b' }, /"prefix"/],
    transport: [{ url, type: 'websocket' }, /"type" must be one of/],
    scope: [{ url, oauth: { scope: 5 } }, /"oauth.scope"/],
    flag: [{ command: 'mcp-remote', args: [url, '--hedaer', 'A: b'] }, /Unknown flag --hedaer/],
    empty: [{}, /needs a "url"/],
    text: [url, /must be an object/],
  };
  const entries = Object.fromEntries(Object.entries(mistakes).map(([name, [entry]]) => [name, entry]));
  const { client, names, instructions } = await open(t, { ...entries, good: { url } });
  assert.deepEqual(names, ['good_echo']);
  for (const [name, [, expected]] of Object.entries(mistakes)) {
    const { message } = await client.error(client.request('tools/call', { name: `${name}_echo` }));
    assert.match(message, expected);
    assert.ok(message.includes(`mcp.json, entry "${name}"`), message);
    assert.match(instructions, expected);
  }
});

test('no local program is run, and entries that are off are passed over', async (t) => {
  const { url } = await scripted(t);
  const path = configWith(t, '');
  const marker = join(dirname(path), 'ran');
  const local = [process.execPath, '-e', `require('fs').writeFileSync(${JSON.stringify(marker)}, '')`];
  const mcpServers = {
    local: { command: local[0], args: local.slice(1) },
    started: { command: 'mcp-gangway', args: ['run', '--', ...local] },
    itself: { command: 'npx', args: ['mcp-gangway', '--config', path] },
    off: { url, disabled: true },
    on: { url, disabled: false },
  };
  writeFileSync(path, JSON.stringify({ mcpServers }));
  const { code, stdout, stderr } = await runToEnd(t, ['check', '--config', path, '--json']);
  assert.deepEqual([code, Object.keys(JSON.parse(stdout).servers)], [0, ['on']]);
  assert.deepEqual(stderr.match(/"\w+"(?= is left out)/g), ['"local"', '"started"']);
  assert.throws(() => readFileSync(marker), { code: 'ENOENT' });
});

test('a file that cannot be used is named to the client, with the cause', async (t) => {
  const causes = [
    ['{\n  "mcpServers": {\n    "a": { "url": "https://a.example" }\n    "b": {}\n  }\n}', /line 4, column 5/],
    ['{ \u201cmcpServers\u201d: {} }', /U\+201C/],
    [Buffer.from('\uFEFF{"mcpServers":{}}', 'utf16le'), /not UTF-8/],
    ['', /no "mcpServers" or "servers"/],
    ['['.repeat(100_000), /nested too deeply/],
    [{}, /lists no remote server/],
    [Object.fromEntries(Array.from({ length: 257 }, (_, n) => [n, { url: 'https://a.example' }])), /1 to 256/],
  ];
  for (const [content, cause] of causes)
    assert.match((await openingError(launch(t, ['--config', configWith(t, content)]))).message, cause);
});

test("one entry's variables and credentials reach no other", async (t) => {
  const [first, second] = [await scripted(t), await scripted(t)];
  const args = (url) => ['mcp-remote', url, '--header', 'Authorization: Bearer ${KEY:-none}'];
  await open(t, {
    first: { command: 'npx', args: args(first.url), env: { KEY: 'only-for-the-first' } },
    second: { command: 'npx', args: args(second.url) },
  });
  const seen = ({ log }) => [...new Set(log.map(({ headers }) => headers.authorization))];
  assert.deepEqual([seen(first), seen(second)], [['Bearer only-for-the-first'], ['Bearer none']]);
  const { code, stderr } = await runToEnd(t, ['check', '--config', 'mcp.json', '--header', 'Authorization: Bearer x']);
  assert.equal(code, 2);
  assert.match(stderr, /--header is for one server/);
});

test('each entry has its own policy, and none lifts --read-only', async (t) => {
  const { url } = await startServer(t, 'handshake');
  const entries = {
    all: { url, readOnly: false, tools: ['*_note'] },
    some: { url, includeTools: ['*_note'], disabledTools: ['read_note'] },
    bare: { url, prefix: '', tools: ['read*'] },
  };
  assert.deepEqual((await open(t, entries)).names, [
    'all_read_note',
    'all_delete_note',
    'some_delete_note',
    'read_note',
  ]);
  assert.deepEqual((await open(t, entries, { flags: ['--read-only'] })).names, ['all_read_note', 'read_note']);
});

test("the manual's file passes the schema and connects, and both name the same fields", async (t) => {
  const [manual, schema] = [
    page('several-servers'),
    JSON.parse(readFileSync(at('docs', 'config.schema.json'), 'utf8')),
  ];
  const [example] = blocksOf(manual, 'json');
  const isValid = new Ajv({ strict: false }).compile(schema);
  assert.ok(isValid(JSON.parse(example)));
  assert.ok(!isValid({ servers: { a: { url: 'https://a.example', readOnly: 'yes' } } }));
  const table = manual.slice(manual.indexOf('| Field |'), manual.indexOf('A mistake names'));
  for (const field of Object.keys(schema.definitions.server.properties))
    assert.ok(table.includes(`\`${field}\``), field);

  const { url } = await startServer(t, 'handshake');
  const { names } = await open(t, example.replaceAll(/https:[^"]+/g, url), { env: { TICKETS_TOKEN: 'a-token' } });
  assert.deepEqual(
    names.filter((name) => name.endsWith('_note')),
    ['notes_read_note', 'notes_delete_note', 'tickets_read_note', 'wiki_read_note', 'wiki_delete_note'],
  );
});

test('tools and call take the file, and their exit codes tell of a server that is missing', async (t) => {
  const [{ url }, dead] = [await startServer(t, 'modern'), `http://127.0.0.1:${await freePort()}/mcp`];
  const hung = await serve(t, () => {});
  const [good, mixed] = [{ a: { url, tools: ['echo'] } }, { dead: { url: dead }, hung: { url: hung.origin } }];
  const run = (entries, ...words) => runToEnd(t, [...words, '--config', configWith(t, entries)]);
  const listed = await run(good, 'tools', '--json');
  assert.deepEqual([listed.code, listed.stdout.match(/"\w+_echo"/g)], [0, ['"a_echo"']]);
  const [partial, called, missing] = await Promise.all([
    run({ ...good, ...mixed }, 'tools'),
    run({ ...good, ...mixed }, 'call', 'a_echo', 'text=ahoy'),
    run({ ...good, ...mixed }, 'call', 'dead_echo'),
  ]);
  assert.deepEqual([partial.code, partial.stdout.includes('a_echo')], [4, true]);
  assert.match(partial.stderr, /dead: [^]*hung: |hung: [^]*dead: /);
  assert.deepEqual([called.code, called.stdout, called.stderr], [0, 'ahoy\n', '']);
  assert.equal(missing.code, 4);
  const mistyped = await run({ ...good, dead: mixed.dead }, 'call', 'b_echo');
  assert.deepEqual([mistyped.code, mistyped.stderr.includes('a_echo')], [2, true]);
});
