// The documented commands name servers that do not exist, so their arguments are given to `status`, which dials none.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { at, CLI, finish, scratch } from '../support/basics.mjs';

for (const page of ['sign-in.md', 'providers.md']) {
  test(`the command takes the arguments and flags that ${page} shows`, async (t) => {
    const text = readFileSync(at('docs', page), 'utf8').replaceAll('\\\n', '');
    const env = { MCP_GANGWAY_CONFIG_DIR: scratch(t), CLIENT_SECRET: 'a-secret' };
    const run = (...words) => finish(t, process.execPath, [CLI, ...words], { env });
    const commands = text.match(/(?<=^mcp-gangway (?:login |logout |status )?)https:.*/gm);
    for (const command of commands) {
      const words = command.match(/"[^"]*"|\S+/g).map((word) => word.replaceAll('"', ''));
      const { stdout, stderr } = await run('status', ...words);
      assert.match(stdout, /Not signed in|"signedIn": false/, `${command}: ${stderr}`);
    }
    const FLAG = /--[a-z][a-z-]+/g;
    const known = (await run('--help')).stdout.match(FLAG);
    assert.deepEqual(
      text.match(FLAG).filter((flag) => !known.includes(flag)),
      [],
    );
  });
}
