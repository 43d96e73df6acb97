import assert from 'node:assert/strict';
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { at, finish, scratch } from '../support/basics.mjs';
import { launch, scripted } from '../support/command.mjs';
import { blocksOf } from '../support/manual.mjs';
import { builtCopy } from '../support/tarball.mjs';

const read = (path) => readFileSync(path, 'utf8');
const pages = [at('README.md'), at('CHANGELOG.md'), ...readdirSync(at('docs')).map((name) => at('docs', name))];
const anchorsOf = (text) =>
  text.match(/(?<=^#+ ).*/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test("the README's command installs it, and its configuration connects", async (t) => {
  const [readme, prefix, server] = [read(at('README.md')), scratch(t), await scripted(t)];
  const [line] = /^.*npm install --global.*$/m.exec(blocksOf(readme, 'sh')[0]);
  const env = {
    ...process.env,
    npm_config_prefix: prefix,
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
  };
  const { code, stderr } = await finish(t, 'sh', ['-c', line], { cwd: builtCopy(t), env });
  assert.equal(code, 0, stderr);

  const configuration = blocksOf(readme, 'json')[0].replace('https://mcp.example/mcp', server.url);
  const { command, args } = JSON.parse(configuration).mcpServers.example;
  await launch(t, args, { command: [join(prefix, 'bin', command)] }).handshake();
  assert.equal(server.log[0].method, 'initialize');
});

test('each link in the manual leads to a file, and to a heading in it', () => {
  for (const page of pages.filter((path) => path.endsWith('.md'))) {
    for (const [link, path, anchor] of read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)) {
      const target = path ? join(dirname(page), path) : page;
      assert.ok(existsSync(target) && (!anchor || anchorsOf(read(target)).includes(anchor)), `${link} in ${page}`);
    }
  }
});
