import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { at } from '../support/basics.mjs';
import { fileWith, launch, runToEnd, scripted } from '../support/command.mjs';

const SECRET = 'hunter2hunter2';

describe('a command line', { concurrency: 2 }, () => {
  test('that is wrong is refused by name, without a request or a secret', async (t) => {
    const { url, log } = await scripted(t);
    const mistakes = [
      [[], /URL is missing/],
      [['chek', url], /Did you mean check\?/],
      [['example.test/mcp'], /not a URL like/],
      [['http://example.test/mcp'], /plain HTTP.*--allow-http/],
      [[url.replace('//', `//me:${SECRET}@`)], /user name or password/],
      [[url, '--heder', `X-A: ${SECRET}`], /Unknown flag --heder\. Did you mean --header\?/],
      [[url, `--token=${SECRET}`], /Unknown flag --token\./],
      [[url, '-debug'], /Unknown flag -debug\. Did you mean --debug\?/],
      [[url, '-x'], /Unknown flag -x\. See/],
      [[url, `--header X-A: ${SECRET}`], /two separate arguments/],
      [[url, '--header', 'Authorization:', 'Bearer', SECRET], /in quotes/],
      [[url, '--header', `Bearer ${SECRET}`], /--header number 1 is not of the form/],
      [[url, '--header', `X-A: 1\r\nX-B: ${SECRET}`], /line break/],
      [[url, '--header', 'X-A: ${NOT_SET}'], /\$\{NOT_SET\}.*not set/],
      [[url, '--header', '# X-A: 1'], /--header number 1 is not of the form/],
      [[url, '--header', `Authorization: Bearer\u00a0${SECRET}`], /Authorization holds a no-break space/],
      [[url, '--header', '--debug'], /--header needs/],
      [[url, '--header-file', '/no/such/file'], /cannot read \/no\/such\/file/],
      [[url, '--header-file', fileWith(t, `X-A: 1\n${SECRET}\n`)], /Line 2/],
      [[url, '--header-file', fileWith(t, Buffer.from('\uFEFFX-A: 1', 'utf16le'))], /not UTF-8/],
      [[url, '--bearer-env', SECRET], /name of an environment variable/],
      [[url, '--transport', 'websocket'], /one of http-first/],
      [[url, '--transport', 'sse-only', '--transport', 'http-only'], /twice/],
      [[url, '--debug=1'], /takes no value/],
      [[url, '--body-timeout', '5m'], /number of seconds/],
      [[url, '--max-message-size', '1GiB'], /--max-message-size/],
      [[url, '99999'], /callback port/],
      [[url, '--port', '80'], /run or check/],
      [[url, '--no-oauth', '--device-code'], /--no-oauth/],
    ];
    for (const [args, reason] of mistakes) {
      const { code, stdout, stderr } = await runToEnd(t, args);
      assert.match(stderr, reason);
      assert.deepEqual([code, stdout, stderr.includes(SECRET)], [2, '', false], stderr);
    }
    assert.deepEqual(log, []);
  });

  test('may put flags first, and join values with =', async (t) => {
    const server = await scripted(t);
    await launch(t, ['--header=X-A: a=b', server.url, '--silent', '4567']).handshake();
    assert.equal(server.log[0].headers['x-a'], 'a=b');
  });

  test('prints the version', async (t) => {
    const { version } = JSON.parse(readFileSync(at('package.json'), 'utf8'));
    assert.deepEqual(await runToEnd(t, ['--version']), { code: 0, stdout: `${version}\n`, stderr: '' });
  });
});
