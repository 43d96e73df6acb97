// Command lines as they stand in clients' configurations, most of them written for mcp-remote.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { SseServer } from '../acceptance/faults/lib/sse-server.mjs';
import { running } from '../headless/scene.mjs';
import { protect } from '../sign-in/scene.mjs';
import { until } from '../support/basics.mjs';
import { connected, ending, launch, openingError, runToEnd, scripted } from '../support/command.mjs';

const logged = (client, pattern) => until(() => pattern.test(client.bridge.stderr), pattern);

describe('a configuration', { concurrency: 2 }, () => {
  test('may name a transport as clients do, and still reaches a server of the other one', async (t) => {
    for (const [name, first, Kind] of [
      ['http', 'POST', SseServer],
      ['Streamable_HTTP', 'POST'],
      ['sse', 'GET'],
    ]) {
      const server = await scripted(t, {}, Kind);
      await launch(t, [server.url, '--transport', name]).handshake();
      assert.equal(server.log[0].verb, first, name);
    }
  });

  test('may hold what mcp-remote passes over', async (t) => {
    const flags = ['', '0', '--allow-http', 'true', '--auth-timeout', '120s', '--protocol', 'legacy'];
    const { client } = await connected(t, [...flags, '--protocol', 'legacy', '--header', '', '--transport', '${T:-}']);
    await logged(client, /--header is empty.*\n.*--transport is empty/);
  });

  test('has its variables expanded in the URL and in flags, with their defaults', async (t) => {
    const server = await scripted(t, { tools: { hidden() {} } });
    const flags = ['--header', 'X-A: ${UNSET:-a:b} ${EMPTY:-c}${SPACE}${SET:-d}', '--ignore-tool', '${UNSET:-hidden}'];
    const env = { BASE: server.url, EMPTY: '', SPACE: ' ', SET: 'k3y\r\n' };
    const client = launch(t, ['${BASE}?key=${SET}&v=${UNSET:-2}', ...flags], { env });
    await client.handshake();
    assert.deepEqual([server.log[0].url.search, server.log[0].headers['x-a']], ['?key=k3y&v=2', 'a:b c k3y']);
    assert.equal((await client.result(client.request('tools/list'))).tools.length, 1);
  });

  test('has its variables expanded in JSON, inside a string or in place of one', async (t) => {
    const env = { NAME: 'a "quoted" name', URIS: '["mailto:a@example.test"]' };
    const json = '{"client_name": "${NAME}", "contacts": ${URIS}, "software_id": "${UNSET:-x}"}';
    const { authority, user } = await protect(t, { env, args: ['--static-oauth-client-metadata', json] });
    await user.join();
    const { client_name, contacts, software_id } = authority.seen('register')[0].message;
    assert.deepEqual([client_name, contacts, software_id], [env.NAME, ['mailto:a@example.test'], 'x']);
  });

  test('with an empty header sends none, and says so', async (t) => {
    const { server, client } = await connected(t, ['--header', 'X-Team: ${TEAM:-}']);
    assert.equal(server.log[0].headers['x-team'], undefined);
    await logged(client, /X-Team is empty/);
  });

  test('with an empty token signs in, to the account that login uses', async (t) => {
    const { user } = await protect(t, { env: { TOKEN: ' ' } });
    await user.join({ args: ['--header', 'Authorization:Bearer ${TOKEN}'] });
    await user.join({ args: ['--header', 'authorization: ${UNSET:-}'] });
    await user.join({ args: ['--bearer-env', 'TOKEN'] });
    assert.equal((await user.status()).signedIn, true);
    user.expectTabs(1, 'after all three');
  });

  test('with an empty token gets a minted one from run', async (t) => {
    const client = await running(t, ['--header', 'Authorization: Bearer ${TOKEN:-}']);
    assert.equal((await client.whoami()).claims.sub, 'mcp-gangway');
  });

  test('is told of each flag that has no effect, and of no other', async (t) => {
    const warnings = async (...flags) => (await runToEnd(t, ['http://127.0.0.1:9/mcp', ...flags])).stderr;
    assert.match(await warnings('--no-oauth', '--scope', 'a', '--json'), /--scope has no effect.*\n.*--json has no/);
    assert.match(await warnings('--resource', 'urn:a', '--disable-resource-parameter'), /--resource has no effect/);
    assert.match(await warnings('--header', 'Authorization: a', '--device-code'), /--device-code has no effect/);
    assert.equal(await warnings('--scope', 'a', '--keep-alive', '--ping-interval', '9', '--silent', '--ipv4'), '');
    assert.equal(await warnings('--scope', 'a', '--keep-alive', '--ping-interval', '9', '--no-browser'), '');
  });
});

describe('a mistake reaches a client that hides stderr', { concurrency: 2 }, () => {
  const url = 'https://mcp.example/mcp';
  const mistakes = {
    'a mistyped flag': [['--tools', 'status', url, '--heder', 'a:b'], /Unknown flag --heder\. Did you mean --header/],
    'an unset variable': [[`${url}?key=\${UNSET}`], /The URL uses \$\{UNSET\}.*\$\{UNSET:-\}/],
    "npx's flag": [['-y', 'mcp-remote', url], /-y.*npx/],
    'what the core refuses': [['http://mcp.example/mcp'], /--allow-http/],
    'in run': [['run', '--port', '0', '--', 'node'], /--port must be/],
  };
  for (const [name, [args, cause]] of Object.entries(mistakes)) {
    test(name, async (t) => {
      const client = launch(t, args);
      client.notify('notifications/message');
      const { message, data } = await openingError(client);
      assert.match(message, cause);
      assert.deepEqual([data.code, await ending(client), client.garbage], ['invalid_option', 'code 2', []]);
    });
  }

  test('but does not wait for ever for one that is silent', async (t) => {
    assert.equal(await ending(launch(t, [url, '--heder'])), 'code 2');
  });
});
