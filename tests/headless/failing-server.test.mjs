import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { scratch, serve, until } from '../support/basics.mjs';
import { ending, launch, openingError, runToEnd } from '../support/command.mjs';
import { IS_WINDOWS } from '../support/windows.mjs';
import { running, script, SERVER } from './scene.mjs';

const LAST_WORDS = 'for (let i = 1; i <= 30; i++) console.error(`\\x1b[31mline ${i}\\x1b[0m`); process.exitCode = 3';

describe('run, with a server that', { concurrency: 2 }, () => {
  const failures = {
    exits: [[], script(LAST_WORDS), /exited with status 3\. Its last output:\nline 21\n[^]*line 30$/],
    'exits with status 0': [[], script('0'), /exited with status 0/],
    ...(!IS_WINDOWS && { 'is killed': [[], ['sh', '-c', 'kill -9 $$'], /was ended by SIGKILL/] }),
    'cannot be started': [
      [],
      ['no-such-program'],
      IS_WINDOWS ? /no-such-program/ : /could not be started .*no-such-program ENOENT/,
    ],
    'never listens': [
      ['--ready-timeout', '3'],
      script('console.log(`thinking`); setTimeout(() => {}, 100_000)'),
      /did not listen on port \d+ within 3 s.*--port[^]*thinking/,
    ],
  };
  for (const [name, [flags, command, reason]] of Object.entries(failures)) {
    test(`${name}, tells each waiting request why and fails`, async (t) => {
      const client = launch(t, ['run', ...flags, '--', ...command]);
      const requests = [client.draftInitialize(), client.draft('tools/list')];
      client.write(requests.map(({ text }) => `${text}\n`).join(''));
      for (const request of requests) assert.match((await client.error(request)).message, reason);
      assert.equal(await ending(client), 'code 1');
      assert.match(client.bridge.stderr.trimEnd(), reason);
    });
  }

  test('fails before the client has spoken, still answers it', async (t) => {
    const client = launch(t, ['run', '--', ...script('process.exit(1)')]);
    await until(() => client.bridge.stderr.includes('status 1'));
    assert.match((await openingError(client)).message, /exited with status 1/);
  });

  test('fails while the client stays silent, ends', async (t) => {
    assert.equal(await ending(launch(t, ['run', '--', ...script('process.exit(1)')])), 'code 1');
  });

  test('crashes during a call, gives its status rather than the broken connection', async (t) => {
    const client = await running(t);
    assert.match((await client.error(client.call('crash'))).message, /exited with status 7[^]*out of coal/);
    assert.equal(await ending(client), 'code 1');
  });

  test('refuses the token, says what it must trust', async (t) => {
    const client = launch(t, ['run', '--env', 'OAUTH_AUDIENCE=urn:other', '--', ...SERVER]);
    assert.match((await openingError(client)).message, /HTTP 401/);
    await until(() => /OAUTH_JWKS_URL.*--audience/.test(client.bridge.stderr), 'the advice');
  });

  test('must not be started, because a flag is wrong or its port is taken', async (t) => {
    const { port } = await serve(t, (_, response) => response.end());
    const marker = join(scratch(t), 'started');
    const mistakes = [
      [['--port', `${port}`], /Port \d+ is in use/],
      [['--port', '70000'], /--port must be a number/],
      [['--max-message-size', '0'], /Invalid --max-message-size/],
      [['--header', 'X-A: 天'], /Invalid --header/],
      [['--claim', 'role=admin'], /--claim role needs a JSON value/],
      [['--claim', 'exp=1'], /--token-ttl/],
      [['--token-ttl', '3601'], /from 2 to 3600/],
      [['--env', 'NAME'], /--env needs NAME=VALUE/],
      [['--device-code'], /--device-code is for a sign-in/],
      [['node'], /after --/],
    ];
    for (const [flags, reason] of mistakes) {
      const { code, stderr } = await runToEnd(t, [
        'run',
        ...flags,
        '--',
        ...script('fs.writeFileSync(process.argv[1], ``)'),
        marker,
      ]);
      assert.match(stderr, reason);
      assert.equal(code, 2);
      assert.ok(!existsSync(marker), flags[0]);
    }
  });
});
