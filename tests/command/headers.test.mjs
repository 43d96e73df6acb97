import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { after, describe, test } from 'node:test';
import { tool, until } from '../support/basics.mjs';
import { connected, ending, fileWith, launch, openingError, scripted } from '../support/command.mjs';
import { onPosix } from '../support/windows.mjs';

const MCP_REMOTE = [process.execPath, tool('mcp-remote')];
const SECRET = 'k3y-0123456789abcdef';
const ownHeaders = ({ log }) =>
  Object.fromEntries(Object.entries(log.at(-1).headers).filter(([name]) => /^(x-|authorization)/.test(name)));
const demanding = (wanted) => (x) => x.headers.authorization !== wanted() && (x.send(401), true);

/** A command line that runs `code` in any shell. */
const running = (t, code) =>
  `"${process.execPath}" "${fileWith(t, `const fs = require('fs'); ${code}`, 'helper.cjs')}"`;

describe('headers', { concurrency: 2 }, () => {
  test('reach the server as they do from mcp-remote', onPosix, async (t) => {
    const file = fileWith(t, '\uFEFF# keys\r\n\r\n X-File: a:b # c \r\nX-Late: file\r\nX-Early: ${WORD}');
    const helper = 'echo Refreshing...; echo "X-Command: ${MCP_REMOTE_SERVER_URL##*/}"; echo "X-Both: command"';
    const flags = [
      ['--header', 'X-Early: flag', '--header-file', file, '--header', 'X-Late:flag'],
      ['--header', 'Authorization:${AUTH}', '--header', 'X-Both: flag', '--header-command', helper],
    ];
    for (const command of [undefined, MCP_REMOTE]) {
      const { server } = await connected(t, flags.flat(), { command, env: { WORD: '$& word', AUTH: 'Bearer abc' } });
      assert.deepEqual(ownHeaders(server), {
        authorization: 'Bearer abc',
        'x-file': 'a:b # c',
        'x-early': '$& word',
        'x-late': 'flag',
        'x-command': 'mcp',
        'x-both': 'command',
      });
    }
  });

  test('come from a file whatever its line ends, and one without any is pointed out', async (t) => {
    const file = fileWith(t, '# keys\rX-A: 1\rX-B: 2\r');
    const { server, client } = await connected(t, ['--header-file', file, '--header-file', fileWith(t, '')]);
    assert.deepEqual(ownHeaders(server), { 'x-a': '1', 'x-b': '2' });
    await until(() => /--header-file .* holds no header/.test(client.bridge.stderr));
  });

  test('come from variables as people set them', async (t) => {
    const env = { TOKEN: 'Bearer abc\n', KEY: 'def\r\n' };
    const { server } = await connected(t, ['--bearer-env', 'TOKEN', '--header', 'X-Key: ${KEY}'], { env });
    assert.deepEqual(ownHeaders(server), { authorization: 'Bearer abc', 'x-key': 'def' });
  });

  test('that are refused are reported, and open no browser', async (t) => {
    const server = await scripted(t, { intercept: demanding(() => 'Bearer other') });
    for (const flags of [['--header', 'Authorization: Bearer stale'], ['--no-oauth']]) {
      const client = launch(t, [server.url, ...flags]);
      assert.match((await openingError(client)).message, /HTTP 401/);
      assert.ok(!client.bridge.sandbox.browserOpened());
    }
    assert.ok(server.log.every((x) => x.url.pathname === '/mcp'));
  });

  test('from a command are fetched again after a 401, once for all waiting calls', async (t) => {
    let wanted = 'Bearer first';
    const [source, runs] = [fileWith(t, JSON.stringify({ Authorization: wanted })), fileWith(t, '')];
    const flags = [
      '--header-command',
      running(
        t,
        `fs.appendFileSync(${JSON.stringify(runs)}, 'run\\n'); console.log(fs.readFileSync(${JSON.stringify(source)}, 'utf8'))`,
      ),
    ];
    const { client } = await connected(t, flags, { script: { intercept: demanding(() => wanted) } });
    await client.result(client.call());
    wanted = 'Bearer second';
    writeFileSync(source, `Authorization: ${wanted}\n`);
    await Promise.all([1, 2, 3, 4, 5].map(() => client.result(client.call())));
    assert.equal(readFileSync(runs, 'utf8'), 'run\nrun\n');
  });

  test('from a command do not wait for an agent that it leaves behind', onPosix, async (t) => {
    const flags = ['--header-command', 'sleep 300 & echo "X-A: 1"', '--header-command-timeout', '0'];
    assert.deepEqual(ownHeaders((await connected(t, flags)).server), { 'x-a': '1' });
  });

  const failures = {
    fails: [
      [`echo token ${SECRET} is old: run sso login >&2 && exit 3`],
      /status 3: token \[redacted\] is old: run sso/,
    ],
    hangs: [
      [running({ after }, 'setTimeout(() => {}, 30_000)'), '--header-command-timeout', '0.2'],
      /did not end within 0.2 s/,
    ],
    'prints a bare token': [[`echo ${SECRET}`], /Line 1 is not of the form/],
    'never stops printing': [[running({ after }, `for (;;) fs.writeSync(1, 'y\\n'.repeat(4096))`)], /more than 1 MiB/],
  };
  for (const [name, [flags, reason]] of Object.entries(failures)) {
    test(`from a command that ${name} become an error for the waiting request`, async (t) => {
      const server = await scripted(t);
      const client = launch(t, [server.url, '--debug', '--header-command', ...flags]);
      assert.match((await openingError(client)).message, reason);
      assert.ok(!(client.bridge.stdout + client.bridge.stderr).includes(SECRET));
      assert.deepEqual(server.log, []);
    });
  }

  test('and other secrets stay out of the debug log, even if the server repeats them', async (t) => {
    const secrets = ['flag', 'file', 'bearer', 'command', 'query', 'cookie', 'argument'].map((it) => `${it}-${SECRET}`);
    const [flag, file, bearer, command, query, cookie, argument] = secrets;
    const tools = {
      cookie: (x) => x.json(x.answer(), 200, { 'set-cookie': `id=${cookie}` }),
      repeat: (x) => x.send(500, `${Object.values(ownHeaders({ log: [x] }))} ${x.url.search}`),
    };
    const server = await scripted(t, { tools });
    const flags = [
      ['--header', `X-A: ${flag}`, '--header-file', fileWith(t, `X-B: ${file}`)],
      ['--bearer-env', 'TOKEN', '--header-command', `echo X-C: ${command}`],
    ];
    const client = launch(t, [`${server.url}?key=${query}`, '--debug', ...flags.flat()], { env: { TOKEN: bearer } });
    await client.handshake();
    await client.result(client.call('cookie', { argument }));
    assert.match((await client.error(client.call('repeat'))).message, /redacted/);
    await until(() => /POST .*: 500 in/.test(client.bridge.stderr));
    client.closeStdin();
    await ending(client);
    for (const secret of [...secrets, server.runs[0].sessionId])
      assert.ok(!(client.bridge.stderr + client.bridge.stdout).includes(secret), secret);
  });
});
