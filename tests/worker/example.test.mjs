import assert from 'node:assert/strict';
import { cpSync, readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { at, finish, scratch, tool } from '../support/basics.mjs';
import { projectWithPackage } from '../support/tarball.mjs';

test('wrangler builds the example from the tarball, at under 1 MiB gzipped', async (t) => {
  const project = projectWithPackage(t);
  cpSync(at('examples', 'worker'), project, { recursive: true });
  // Without its banner, wrangler does not look for a newer version of itself.
  const env = {
    PATH: process.env.PATH,
    HOME: scratch(t),
    WRANGLER_SEND_METRICS: 'false',
    WRANGLER_HIDE_BANNER: 'true',
  };
  const { code, stderr } = await finish(t, tool('wrangler'), ['deploy', '--dry-run', '--outdir=out'], {
    cwd: project,
    env,
  });
  assert.equal(code, 0, stderr);
  const modules = readdirSync(join(project, 'out')).filter((name) => /\.(js|wasm)$/.test(name));
  assert.equal(modules.length, 2);
  const { length } = gzipSync(Buffer.concat(modules.map((name) => readFileSync(join(project, 'out', name)))));
  t.diagnostic(`${Math.round(length / 1024)} KiB gzipped`);
  assert.ok(length < 1024 * 1024);
});
