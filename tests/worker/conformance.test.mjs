// Whatever a server passes in the official suite, it passes behind the gateway too.
// CONFORMANCE_UPSTREAM names a running server to use instead of ours, such as the suite's reference server.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { finish, scratch, tool } from '../support/basics.mjs';
import { startServer } from '../support/sdk.mjs';
import { startGateway } from './scene.mjs';

/** Resolves to `{ scenario, id, status, errorMessage }` for each check. */
async function runSuite(t, url, revision) {
  const folder = scratch(t);
  await finish(t, tool('conformance'), [
    'server',
    '--url',
    url,
    '--suite',
    'all',
    '--spec-version',
    revision,
    '-o',
    folder,
  ]);
  return readdirSync(folder).flatMap((run) => {
    const scenario = run.replace(/-\d{4}-\d\d-\d\dT.*/, '');
    return JSON.parse(readFileSync(join(folder, run, 'checks.json'), 'utf8')).map((check) => ({ ...check, scenario }));
  });
}

/** The values of `key` under which something succeeds and nothing fails. */
function passing(checks, key) {
  const having = (wanted) => new Set(checks.filter(({ status }) => status === wanted).map(key));
  return having('SUCCESS').difference(having('FAILURE'));
}

for (const [era, revision] of Object.entries({ handshake: '2025-11-25', modern: '2026-07-28' })) {
  test(`the server scenarios of ${revision}`, async (t) => {
    const url = process.env.CONFORMANCE_UPSTREAM ?? (await startServer(t, era)).url;
    const gateway = await startGateway(t, { upstream: { url }, allowAnonymous: true });
    const [direct, fronted] = [await runSuite(t, url, revision), await runSuite(t, gateway.url, revision)];
    const nameOf = ({ scenario, id }) => `${scenario} ${id}`;
    const [scenarios, checks] = [passing(direct, ({ scenario }) => scenario), passing(direct, nameOf)];
    t.diagnostic(`${scenarios.size} scenarios and ${checks.size} checks pass directly`);
    assert.ok(checks.size >= 40);
    assert.deepEqual(scenarios.difference(new Set(fronted.map(({ scenario }) => scenario))), new Set());
    const lost = fronted.filter(
      (it) => it.status === 'FAILURE' && (scenarios.has(it.scenario) || checks.has(nameOf(it))),
    );
    assert.deepEqual(
      lost.map((check) => `${nameOf(check)}: ${check.errorMessage}`),
      [],
    );
  });
}
