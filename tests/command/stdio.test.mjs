import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { sleep, until } from '../support/basics.mjs';
import { COMMAND, connected, ending, fileWith, runToEnd, scripted } from '../support/command.mjs';
import { onPosix } from '../support/windows.mjs';

const text = 'x'.repeat(2 << 20);
const script = { tools: { large: (x) => x.json(x.answer({ content: [{ type: 'text', text }] })) } };
const wasDeleted = ({ log }) => log.some((x) => x.verb === 'DELETE');
const shell = (line) => ['sh', '-c', line, 'sh', ...COMMAND];
const CONVERSATION = [
  { id: 1, method: 'initialize', params: { protocolVersion: '2025-11-25', capabilities: {} } },
  { method: 'notifications/initialized' },
  { id: 2, method: 'tools/call', params: { name: 'large' } },
].map((message) => JSON.stringify({ jsonrpc: '2.0', ...message }));

describe('stdio', { concurrency: 2 }, () => {
  test('may be files, with a BOM, CRLF and no last line break', onPosix, async (t) => {
    const server = await scripted(t, script);
    const env = { IN: fileWith(t, `\uFEFF${CONVERSATION.join('\r\n')}`), OUT: fileWith(t, '') };
    const { code } = await runToEnd(t, [server.url], { env, command: shell('"$@" < "$IN" > "$OUT"') });
    const [first, second] = readFileSync(env.OUT, 'utf8')
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    assert.deepEqual([code, first.id, second.result.content[0].text, wasDeleted(server)], [0, 1, text, true]);
  });

  test('that is empty or closed from the start sends nothing', onPosix, async (t) => {
    const server = await scripted(t);
    for (const line of ['"$@" < /dev/null', '"$@" <&- >&-'])
      assert.deepEqual(await runToEnd(t, [server.url], { command: shell(line) }), { code: 0, stdout: '', stderr: '' });
    assert.deepEqual(server.log, []);
  });

  test('into a pipe whose reader leaves ends quietly', onPosix, async (t) => {
    const server = await scripted(t, script);
    const command = shell('{ "$@"; echo "status $?" >&2; } | head -c 10');
    const { stderr } = await runToEnd(t, [server.url], { command, input: CONVERSATION.join('\n') });
    assert.deepEqual([stderr, wasDeleted(server)], ['status 0\n', true]);
  });

  test('whose output is closed while idle ends the session and the process', onPosix, async (t) => {
    const { server, client } = await connected(t);
    client.bridge.child.stdout.destroy();
    assert.deepEqual([await ending(client), client.bridge.stderr, wasDeleted(server)], ['code 0', '', true]);
  });

  async function withUnreadAnswer(t) {
    const { server, client } = await connected(t, [], { script });
    client.bridge.child.stdout.pause();
    const call = client.call('large');
    await until(() => server.runOf(call)?.closed);
    return { client, call, child: client.bridge.child };
  }

  test('whose reader pauses at the end loses nothing', async (t) => {
    const { client, call, child } = await withUnreadAnswer(t);
    client.closeStdin();
    await sleep(1500);
    child.stdout.resume();
    assert.equal((await client.result(call)).content[0].text, text);
    assert.equal(await ending(client), 'code 0');
  });

  test('whose reader is stuck does not keep SIGTERM from working', onPosix, async (t) => {
    const { child } = await withUnreadAnswer(t);
    child.kill('SIGTERM');
    assert.equal(await until(() => child.exitCode), 143);
  });

  test('with a closed stderr still serves', async (t) => {
    const { client } = await connected(t, ['--debug']);
    client.bridge.child.stderr.destroy();
    for (let round = 0; round < 3; round++) await client.result(client.call());
  });

  test('answers a call in flight at SIGINT, and ends the session', onPosix, async (t) => {
    const { server, client } = await connected(t, [], { script: { tools: { stalled: (x) => x.stream() } } });
    const call = client.call('stalled');
    await until(() => server.runOf(call));
    client.bridge.signal('SIGINT');
    await client.error(call);
    assert.deepEqual([await ending(client), wasDeleted(server)], ['code 130', true]);
  });

  test('to a plain URL loads no TLS, crypto or child processes', async (t) => {
    const spy = fileWith(t, "process.on('exit', () => console.error(process.moduleLoadList.join('\\n')))", 'spy.cjs');
    const { client } = await connected(t, [], { command: [COMMAND[0], '--require', spy, COMMAND[1]] });
    client.closeStdin();
    await ending(client);
    assert.match(client.bridge.stderr, /^NativeModule net$/m);
    assert.deepEqual(client.bridge.stderr.match(/^NativeModule (tls|crypto|child_process)$/gm), null);
  });
});
