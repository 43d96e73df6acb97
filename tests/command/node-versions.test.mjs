// Both sides of each edge of `engines`. `oldest-node.test.mjs` has the inside of the lowest.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { running } from '../headless/scene.mjs';
import { CLI } from '../support/basics.mjs';
import { ending, launch, openingError } from '../support/command.mjs';
import { unpacked } from '../support/published.mjs';

const on = (version) => ({ command: [join(unpacked(`node-linux-${process.arch}`, version), 'bin', 'node'), CLI] });

describe('the command', { skip: process.platform !== 'linux' }, () => {
  for (const version of ['12.22.12', '18.20.8', '22.2.0']) {
    test(`on Node ${version} says in one sentence which it needs, to the client too`, async (t) => {
      const client = launch(t, ['https://mcp.example/mcp'], on(version));
      const { message } = await openingError(client);
      assert.match(
        message,
        new RegExp(`^mcp-gangway: Node 22\\.3 .*20\\.18\\.1.* is needed, but .* is v${version}\\.$`),
      );
      assert.deepEqual([await ending(client), client.bridge.stderr], ['code 2', `${message}\n`]);
    });
  }

  test('on Node 22.3.0 starts a server, mints a token and relays', async (t) => {
    assert.equal((await (await running(t, [], [], on('22.3.0'))).whoami()).claims.sub, 'mcp-gangway');
  });
});
