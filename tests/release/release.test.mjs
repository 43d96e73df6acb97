// The tarball as it would be published, and as docs/installing.md has npx run it.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { assertRelays } from '../packaging/installed.mjs';
import { finish, scratch } from '../support/basics.mjs';
import { blocksOf, page } from '../support/manual.mjs';
import { builtCopy, pack } from '../support/tarball.mjs';

const tarball = pack(test);
// What npx installs would otherwise stay in the user's cache.
process.env.npm_config_cache = scratch(test);
process.env.npm_config_update_notifier = 'false';

test('the configuration with npx relays, when it installs and when it has', async (t) => {
  const configuration = blocksOf(page('installing'), 'json')[0].replace(/\/path\/to\/[^"]+/, tarball);
  const { command, args } = JSON.parse(configuration).mcpServers.example;
  for (let starts = 0; starts < 2; starts++) await assertRelays(t, scratch(t), command, ...args.slice(0, -1));
});

test("the installed manual's links lead to installed files", (t) => {
  const folder = scratch(t);
  execFileSync('tar', ['-xzf', tarball, '-C', folder, '--strip-components=1']);
  const pages = globSync(['*.md', 'docs/*.md'], { cwd: folder });
  assert.ok(pages.includes('README.md') && pages.includes('docs/command.md'));
  for (const name of pages) {
    for (const [, link] of readFileSync(join(folder, name), 'utf8').matchAll(/\]\((?!https?:)([^)#]+)/g)) {
      const target = join(dirname(name), link);
      assert.ok(existsSync(join(folder, target)), `${link} in ${name}`);
    }
  }
});

test('npm would publish it without a warning, and without what trying the examples leaves', async (t) => {
  const cwd = builtCopy(t);
  for (const path of ['node_modules/stray/index.js', 'worker/.wrangler/stray.js', 'worker/.dev.vars']) {
    cpSync(join(cwd, 'LICENSE'), join(cwd, 'examples', path));
  }
  const { code, stderr } = await finish(t, 'npm', ['publish', '--dry-run', '--offline'], { cwd });
  assert.equal(code, 0, stderr);
  assert.match(stderr, /examples\/worker\/index\.js/);
  assert.doesNotMatch(stderr, /stray|\.dev\.vars/);
  const warnings = stderr.split('\n').filter((line) => /^npm (warn|error)/.test(line));
  // A dry run on a machine without an account says so.
  assert.deepEqual(
    warnings.filter((line) => !line.includes('logged in')),
    [],
  );
});
