import assert from 'node:assert/strict';
import { lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { finish, tool } from '../support/basics.mjs';
import { emptyProject, npm, pack } from '../support/tarball.mjs';
import { assertApiWorks, assertRelays } from './installed.mjs';

const [tarball, project] = [pack(test), emptyProject(test)];
npm(project, 'install', '--prefer-offline', tarball);
const modules = join(project, 'node_modules');
const installed = Object.entries(JSON.parse(readFileSync(join(modules, '.package-lock.json'), 'utf8')).packages);

test('it installs as at most 5 packages, none with an install script', (t) => {
  t.diagnostic(installed.map(([path]) => path).join(', '));
  assert.ok(installed.length <= 5);
  assert.deepEqual(
    installed.filter(([, { hasInstallScript }]) => hasInstallScript),
    [],
  );
});

test('its installed size has not grown', (t) => {
  const files = readdirSync(modules, { recursive: true }).map((path) => lstatSync(join(modules, path)));
  const bytes = files.filter((file) => file.isFile()).reduce((sum, { size }) => sum + size, 0);
  t.diagnostic(`${bytes} bytes`);
  // The aim is 8 MB. See "Size" in docs/architecture.md.
  assert.ok(bytes <= 8_200_000, `It takes ${bytes} bytes`);
});

test('the command works', (t) => assertRelays(t, project, join(modules, '.bin', 'mcp-gangway')));

test('the API works', (t) => assertApiWorks(t, project));

for (const [checker, ...args] of [
  ['publint', 'run', '--strict', tarball],
  ['attw', '--profile=esm-only', '--no-definitely-typed', tarball],
]) {
  test(`${checker} finds nothing`, async (t) => {
    const { code, stdout, stderr } = await finish(t, tool(checker), args, { cwd: project });
    assert.equal(code, 0, stdout + stderr);
  });
}
