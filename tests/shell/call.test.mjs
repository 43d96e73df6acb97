import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { script, SERVER } from '../headless/scene.mjs';
import { protect } from '../sign-in/scene.mjs';
import { CLI, scratch, serve, start, until } from '../support/basics.mjs';
import { fileWith, runToEnd, sandboxWith } from '../support/command.mjs';
import { ERAS, startServer } from '../support/sdk.mjs';
import { fixedServer, onTerminal, text } from './scene.mjs';

const BOOK = {
  name: 'book',
  inputSchema: {
    type: 'object',
    properties: {
      code: { type: 'string' },
      zip: { anyOf: [{ type: 'string' }, { type: 'null' }] },
      id: { type: 'integer' },
      month: { $ref: '#/$defs/month' },
      paid: { type: 'boolean' },
      seats: { type: 'array', items: { type: 'string' } },
      extra: { type: 'object' },
      deck: { enum: ['1', 2] },
      loop: { $ref: '#/properties/loop' },
    },
    required: ['code'],
    $defs: { month: { type: 'integer' } },
  },
};
const argumentsOf = (call) => /"arguments":(.*),"_meta"/s.exec(call)[1];

describe('call', { concurrency: 2 }, () => {
  for (const era of ERAS) {
    test(`prints a ${era} server's text, and no progress into a pipe`, async (t) => {
      const { url } = await startServer(t, era);
      const echoed = await runToEnd(t, ['call', url, 'echo', 'text=héllo\n天気']);
      assert.deepEqual(echoed, { code: 0, stdout: 'héllo\n天気\n', stderr: '' });
      assert.deepEqual(await runToEnd(t, ['call', url, 'progress']), { code: 0, stdout: 'done\n', stderr: '' });
    });

    test(`asks a ${era} server's question on a terminal`, async (t) => {
      const terminal = onTerminal(t, ['call', (await startServer(t, era)).url, 'elicit']);
      await terminal.answer('Answer? [y/n]', 'y\n');
      await terminal.answer('colour (string; optional):', '007\n');
      assert.equal(await terminal.ended, 0);
      assert.match(terminal.stdout, /The server asks: Which colour\?[^]*accept 007/);
    });

    test(`cancels a ${era} server's call at Ctrl+C`, async (t) => {
      const server = await startServer(t, era);
      const running = start(t, process.execPath, [CLI, 'call', server.url, 'wait'], { env: sandboxWith(t).env });
      await until(() => server.waits === 1, 'the call to start');
      running.child.kill('SIGINT');
      assert.equal(await running.ended, 130);
      await until(() => server.cancellations === 1, 'the server to see the cancellation');
      if (era === 'handshake') assert.equal(server.received.at(-1).method, 'notifications/cancelled');
    });
  }

  test('shows progress on a terminal, and clears it', async (t) => {
    const terminal = onTerminal(t, ['call', (await startServer(t, 'handshake')).url, 'progress']);
    assert.equal(await terminal.ended, 0);
    assert.ok(terminal.stdout.endsWith('Working (3)\r\x1b[Kdone\r\n'), terminal.stdout);
  });

  test('takes types from the schema', async (t) => {
    const { url, calls } = await fixedServer(t, [{ name: 'first' }, BOOK]);
    const words = 'code=007 zip=12345 id=12345678901234567890 month=07 paid=true seats=1 seats=a=b deck=1 loop=[1]';
    assert.equal((await runToEnd(t, ['call', url, 'book', ...words.split(' '), 'extra={"n":1.0}'])).code, 0);
    assert.equal(
      argumentsOf(calls[0]),
      '{"code":"007","zip":"12345","id":12345678901234567890,"month":7,"paid":true,"seats":["1","a=b"],"deck":"1","loop":[1],"extra":{"n":1.0}}',
    );
  });

  test('takes arguments as JSON, in place, from a file or from stdin', async (t) => {
    const { url, calls } = await fixedServer(t, [BOOK]);
    const json = '{"id":12345678901234567890,"note":"${HOME}"}';
    await runToEnd(t, ['call', url, 'book', '--args', json]);
    await runToEnd(t, ['call', url, 'book', '--args', `@${fileWith(t, `\ufeff${json}\r\n`)}`]);
    await runToEnd(t, ['call', url, 'book', '--args', '-', 'code=1'], { input: json });
    assert.deepEqual(calls.map(argumentsOf), [json, json, json.replace(/}$/, ',"code":"1"}')]);
  });

  test('refuses a wrong name or value before the call', async (t) => {
    const { url, calls } = await fixedServer(t, [BOOK]);
    for (const [words, reason] of [
      [['bok'], /No tool "bok" is listed\. Did you mean book\?/],
      [['book', 'code=1', 'seat=1'], /no parameter "seat"\. Did you mean seats\?/],
      [['book', 'code=1', 'id=1.5'], /"id" must be integer\.\n {2}book\(code: string, /],
      [['book', 'code=1', 'code=2'], /"code" is given more than once/],
      [['book'], /needs a value for code/],
      [['book', 'code=a', 'hunter2'], /^(?!.*hunter2).*Argument 2 is not NAME=VALUE/],
      [['book', '--args', '{code:1}'], /not valid JSON \(.* at line 1 column 2\)/],
    ]) {
      const { code, stderr } = await runToEnd(t, ['call', url, ...words]);
      assert.match(stderr, reason);
      assert.equal(code, 2);
    }
    assert.deepEqual(calls, []);
  });

  test('spells out control codes, and keeps every value with --json', async (t) => {
    const said = 'a\tb\r\n\x1b]0;title\x07\rc\x9b';
    const result = `{"content":${JSON.stringify(text(said).content)},\n"structuredContent":{"n":12345678901234567890}}`;
    const { url } = await fixedServer(t, [{ name: 'say' }], result);
    assert.equal((await runToEnd(t, ['call', url, 'say'])).stdout, 'a\tb\r\n\\u001b]0;title\\u0007\\u000dc\\u009b\n');
    const { stdout } = await runToEnd(t, ['call', url, 'say', '--json']);
    assert.equal(JSON.parse(stdout).content[0].text, said);
    assert.match(stdout, /^[ -~]*"n":12345678901234567890}}\n$/);
  });

  test('saves binary content under names of its own, and overwrites nothing', async (t) => {
    const [folder, bytes] = [scratch(t), Buffer.from([0, 255, 27, 10])];
    const data = bytes.toString('base64');
    const content = [
      { type: 'image', mimeType: 'image/png', data },
      { type: 'resource', resource: { uri: 'file:///../x.exe', mimeType: 'application/exe', blob: data } },
      { type: 'resource_link', uri: 'https://mcp.example/a', name: 'a' },
    ];
    writeFileSync(join(folder, '___draw-1.png'), 'mine');
    const { url } = await fixedServer(t, [{ name: '../draw' }], { content });
    const { stdout } = await runToEnd(t, ['call', url, '../draw', '--save', folder]);
    assert.deepEqual(stdout.trimEnd().split('\n'), [
      `[image/png, 4 bytes] ${join(folder, '___draw-2.png')}`,
      `[application/exe, 4 bytes] ${join(folder, '___draw-1.bin')}`,
      'https://mcp.example/a',
    ]);
    const saved = readdirSync(folder).map((name) => readFileSync(join(folder, name)));
    assert.deepEqual(saved, [bytes, Buffer.from('mine'), bytes]);
    const unasked = await runToEnd(t, ['call', url, '../draw'], { env: { TMPDIR: folder } });
    assert.deepEqual(readFileSync(/\] (.*)/.exec(unasked.stdout)[1]), bytes);
  });

  test('exits 5 when the tool or the server reports an error', async (t) => {
    const failing = await fixedServer(t, [{ name: 'a' }], { ...text('out of coal'), isError: true });
    assert.deepEqual(await runToEnd(t, ['call', failing.url, 'a']), { code: 5, stdout: '', stderr: 'out of coal\n' });
    const error = { code: -32602, message: 'No' };
    const { code, stdout } = await runToEnd(t, [
      'call',
      (await fixedServer(t, [{ name: 'a' }], { error })).url,
      'a',
      '--json',
    ]);
    assert.deepEqual([code, JSON.parse(stdout)], [5, { error }]);
  });

  test('exits 3 without beginning a sign-in when there is no terminal', async (t) => {
    const paths = [];
    const { origin } = await serve(t, (request, response) => {
      paths.push(request.url);
      response.writeHead(401, { 'www-authenticate': 'Bearer' }).end();
    });
    for (const flags of [[], ['--device-code']]) {
      const { code, stderr } = await runToEnd(t, ['call', `${origin}/mcp`, 'a', ...flags]);
      assert.match(stderr, /nobody is here to give it\. Run "mcp-gangway login"/);
      assert.equal(code, 3);
    }
    assert.deepEqual(paths, ['/mcp', '/mcp']);
  });

  test('signs in on a terminal, and a script then shares that sign-in', async (t) => {
    const { server, user } = await protect(t);
    assert.equal((await user.run('tools')).code, 3);
    const terminal = onTerminal(t, ['tools', server.url], user.env);
    assert.equal(await terminal.ended, 0, terminal.stdout);
    assert.equal((await user.run('tools')).code, 0);
    assert.equal(user.browser.tabs.length, 1);
  });

  test('exits 4 only if the tool cannot have run', async (t) => {
    const { origin } = await serve(t, (_, response) => response.writeHead(503).end());
    assert.equal((await runToEnd(t, ['call', origin, 'a'])).code, 4);
    assert.equal((await runToEnd(t, ['call', 'a', '--', ...script('process.exit(1)')])).code, 4);
    const { code, stderr } = await runToEnd(t, ['call', 'crash', '--', ...SERVER]);
    assert.match(stderr, /out of coal/);
    assert.equal(code, 1);
  });
});

test('a tool of a server that a gateway has not connected leads to its sign-in', async (t) => {
  const { url, calls } = await fixedServer(t, [{ name: 'notes_sign_in' }]);
  const { code, stderr } = await runToEnd(t, ['call', url, 'notes_search']);
  assert.match(stderr, /Call notes_sign_in/);
  assert.deepEqual([code, calls], [3, []]);
});
