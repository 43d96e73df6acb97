// examples/team among the surroundings that `npm run worker -- --team` gives it.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { install } from '../../scripts/tools.mjs';
import { at, freePort } from '../support/basics.mjs';
import { blocksOf, page } from '../support/manual.mjs';
import { startWorker } from './scene.mjs';
import { PlainBrowser } from './team.mjs';

test("the team example is the manual's, and serves each person as themselves under its policy", async (t) => {
  const [entry, port] = [at('examples', 'team', 'index.js'), await freePort()];
  assert.equal(blocksOf(page('team-gateway'), 'js')[0].trim(), readFileSync(entry, 'utf8').trim());
  install('examples');
  const { startSurroundings } = await import('../../scripts/team.mjs');
  const variables = await startSurroundings(t, `http://127.0.0.1:${port}`);
  const worker = await startWorker(t, entry, () => variables, { port, kv: 'OAUTH_KV' });
  for (const name of ['captain', 'cook']) {
    const browser = new PlainBrowser({ ...worker, company: { issuer: variables.ISSUER } }, name);
    const client = await browser.signIn();
    await browser.manage({ connect: 'north' });
    assert.match(await client.text('north_whoami'), RegExp(`^You are ${name},`));
    assert.match(await client.text('south_sign_in'), /\/connect\/south/);
    assert.equal((await client.names()).includes('open_write_log'), name === 'captain');
  }
});
