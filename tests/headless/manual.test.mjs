import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { after, describe, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { at, CLI, finish, scratch } from '../support/basics.mjs';
import { launch, runToEnd } from '../support/command.mjs';
import { blocksOf, page } from '../support/manual.mjs';
import { seenIn, SERVER } from './scene.mjs';

const text = page('headless');

// A project as the recipes assume it: a server.js, and the command on the PATH.
const project = scratch({ after });
mkdirSync(join(project, 'bin'));
writeFileSync(join(project, 'server.js'), `import(${JSON.stringify(pathToFileURL(SERVER[1]))});`);
writeFileSync(join(project, 'bin', 'mcp-gangway'), `#!/bin/sh\nexec node "${CLI}" "$@"\n`, { mode: 0o755 });
const env = { PATH: [join(project, 'bin'), process.env.PATH].join(delimiter) };
const options = { env, command: ['sh', '-c'] };
const inProject = (line) => [`cd "${project}" && exec ${line}`];

const wordsIn = (json) => JSON.parse(json).join(' ');
const lines = [
  ...blocksOf(text, 'sh').flatMap((block) => block.trim().split('\n')),
  wordsIn(/^CMD (.*)/m.exec(blocksOf(text, 'dockerfile')[0])[1]),
  wordsIn(blocksOf(text, 'json')[1]).replace(/^mcp-proxy -- /, ''),
  /run: (mcp-gangway .*)/.exec(blocksOf(text, 'yaml')[0])[1],
];

describe('the page on headless mode', { concurrency: 2 }, () => {
  for (const line of new Set(lines)) {
    test(line, async (t) => {
      if (line.startsWith('mcp-gangway check'))
        return assert.equal((await runToEnd(t, inProject(line), options)).code, 0);
      const client = launch(t, inProject(line), options);
      await client.handshake();
      const { claims } = seenIn(await client.result(client.call('whoami')));
      assert.ok(claims.scope === 'notes:read' || claims.roles[0] === 'admin');
    });
  }

  test('shows what check prints', async (t) => {
    const { stdout } = await runToEnd(t, ['check', '--', ...SERVER, '--skip', 'audience']);
    const steady = (report) => report.replace(/:\d+|\d+ ms|notes|protected/g, '');
    assert.equal(steady(stdout), steady(blocksOf(text, 'text')[0]));
  });

  test('has a startServer example that runs', async (t) => {
    const code = blocksOf(text, 'js')
      .find((block) => block.includes('startServer'))
      .replace(
        /from '(.*)'/g,
        (_, name) =>
          `from '${name === 'mcp-gangway/node' ? pathToFileURL(at('pkg', 'system.js')) : import.meta.resolve(name)}'`,
      );
    const { stdout, stderr } = await finish(t, process.execPath, ['--input-type=module', '-e', code], { cwd: project });
    const scopes = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).claims.scope);
    assert.deepEqual(scopes, ['notes:read', 'notes:write'], stderr);
  });

  test('has a createIssuer example that runs', async (t) => {
    const code = blocksOf(text, 'js')
      .find((block) => block.includes('createIssuer'))
      .replace("'jose'", JSON.stringify(import.meta.resolve('jose')));
    const { stdout, stderr } = await finish(t, process.execPath, ['--input-type=module', '-e', code], { cwd: at() });
    assert.equal(stdout, 'notes:read\n', stderr);
  });
});
