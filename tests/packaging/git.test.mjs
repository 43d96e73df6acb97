// An install from git builds the package in a clone, with nothing but Node and Rust.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { at, scratch } from '../support/basics.mjs';
import { copyOfCheckout, emptyProject, npm } from '../support/tarball.mjs';
import { assertApiWorks, assertRelays } from './installed.mjs';

// The clones hold the checkout's own sources, so they can share its compiled dependencies.
process.env.CARGO_TARGET_DIR ??= at('target');

const repository = copyOfCheckout(test);
const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid', '-c', 'commit.gpgSign=false'];
for (const args of [['init'], ['add', '--all'], [...identity, 'commit', '--message=Snapshot']])
  execFileSync('git', args, { cwd: repository, stdio: 'pipe' });
const url = `git+${pathToFileURL(repository)}`;

test('a project installs it from a git URL', async (t) => {
  const project = emptyProject(t);
  npm(project, 'install', '--prefer-offline', url);
  await assertRelays(t, project, join(project, 'node_modules', '.bin', 'mcp-gangway'));
  await assertApiWorks(t, project);
});

test('it installs globally from a git URL', async (t) => {
  const prefix = scratch(t);
  npm(prefix, 'install', '--prefer-offline', '--global', '--prefix', prefix, url);
  await assertRelays(t, prefix, join(prefix, 'bin', 'mcp-gangway'));
  await assertApiWorks(t, join(prefix, 'lib'));
  const { AsyncEntry } = createRequire(join(prefix, 'lib', 'node_modules', 'mcp-gangway', 'pkg'))('@napi-rs/keyring');
  assert.ok(AsyncEntry, 'The optional dependency is missing');
});
