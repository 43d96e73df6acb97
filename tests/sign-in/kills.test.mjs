// Four copies refresh one rotating grant while some of them are killed. KILL_ROUNDS sets how often.
import assert from 'node:assert/strict';
import { randomInt } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { sleep } from '../support/basics.mjs';
import { protect } from './scene.mjs';

const ROUNDS = Number(process.env.KILL_ROUNDS ?? 200);
/** Half of the silence after which any holder is evicted, so that waiting one out counts as wedged. */
const WEDGED_MS = 30_000;

/** Other processes rename and remove things while the test looks. */
function ifPresent(look) {
  try {
    return look();
  } catch (error) {
    if (!['ENOENT', 'EISDIR'].includes(error.code)) throw error;
  }
}

test(`${ROUNDS} rounds of killing leave the store readable, the lock free and saved grants alive`, async (t) => {
  const { server, authority, user } = await protect(t, { away: true });
  let visited = 0;
  // The stand-in browser stops attending after twenty tabs.
  const visitor = setInterval(
    () => visited < user.browser.tabs.length && user.browser.visit(user.browser.tabs[visited++]),
    50,
  );
  t.after(() => clearInterval(visitor));
  const copies = await Promise.all([1, 2, 3, 4].map(() => user.join()));
  const { path } = await user.status();
  const lockHolder = () => {
    const [holder] = ifPresent(() => readdirSync(path.replace(/json$/, 'lock'))) ?? [];
    return copies.find(({ bridge }) => holder?.startsWith(`${bridge.child.pid}.`));
  };
  const isOnDisk = (token) =>
    readdirSync(user.folder).some((name) => ifPresent(() => readFileSync(join(user.folder, name)))?.includes(token));

  const counts = { killed: 0, holders: 0, lost: 0 };
  let [newest, recipient, reached] = [undefined, undefined, {}];
  const { sendTokens } = authority;
  authority.sendTokens = (x, tokens) => {
    [newest, recipient] = [tokens, x.socket];
    sendTokens(x, tokens);
    reached.answered?.();
  };
  const faults = [];
  authority.intercept = async (x) => {
    if (x.step !== 'refresh') return false;
    await reached.asked?.();
    if (!newest || x.fields.refresh_token === newest.refresh_token) return false;
    // A request that its killed sender left behind may be overtaken by the next holder's.
    await sleep(100);
    if (x.closed) return true;
    counts.lost++;
    if (isOnDisk(newest.refresh_token)) faults.push('a spent token was sent although its successor is on disk');
    if (server.log.some(({ headers }) => headers.authorization?.endsWith(newest.access_token)))
      faults.push('a token was used before it was saved');
    if (!recipient.destroyed) faults.push('a token was lost although the copy that got it lives');
    return false;
  };

  for (let round = 1; round <= ROUNDS; round++) {
    const killed = new Set();
    const { promise: killing, resolve } = Promise.withResolvers();
    const kill = () => {
      reached = {};
      const holder = lockHolder();
      const victims = [randomInt(4) ? holder : undefined, copies[randomInt(4)]].filter(Boolean);
      const deaths = victims.map((victim) => killed.add(victim) && victim.quit({ crash: true }));
      counts.holders += killed.has(holder);
      resolve(Promise.all(deaths));
    };
    const moments = [
      () => setTimeout(kill, randomInt(30)),
      () => (reached = { asked: kill }),
      () => (reached = { answered: () => setTimeout(kill, randomInt(12)) }),
      () => (reached = { answered: () => setTimeout(kill, randomInt(4)) }),
    ];
    authority.grants.expireAccessTokens();
    const calls = copies.map((copy) => copy.call());
    moments[randomInt(moments.length)]();
    await killing;
    counts.killed += killed.size;
    const goOn = async (copy, index) => {
      if (killed.has(copy)) copies[index] = await user.join({ patience: WEDGED_MS });
      else await copy.result(calls[index], WEDGED_MS);
    };
    await Promise.all(copies.map(goOn));
    assert.deepEqual(faults, [], `round ${round}`);
    assert.equal(JSON.parse(readFileSync(path, 'utf8')).tokens.refresh, newest.refresh_token, `round ${round}`);
    user.expectTabs(1 + counts.lost, `after round ${round}`);
  }
  t.diagnostic(JSON.stringify({ ...counts, refreshes: authority.seen('refresh').length }));
  assert.ok(counts.holders > 0, 'no holder of the lock was killed');
  await Promise.all(copies.map((copy) => copy.quit()));
  await user.run('logout');
  assert.deepEqual(
    readdirSync(user.folder).filter((name) => name.includes('.lock') || name.startsWith(basename(path))),
    [],
  );
});
