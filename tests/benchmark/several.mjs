// Several servers behind one entry.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { scratch } from '../support/basics.mjs';
import { COMMAND, fileWith } from '../support/command.mjs';
import { BRIDGES, compare, overStdio, printTable, samplesOf, startServer } from './bench.mjs';
import { Client } from './client.mjs';
import { hostedServer, LINK, LISTS } from './distant.mjs';
import { rival } from './rivals.mjs';
import { SHAPES, time, timeAll } from './shapes.mjs';

const named = (entries) => Object.fromEntries(entries.map((entry, index) => [`s${index}`, entry]));
const configFor = (t, entries, more) =>
  fileWith(t, JSON.stringify({ mcpServers: named(entries), ...more }), 'mcp.json');
const OURS = [...COMMAND, '--config'];
const withPrefix = (prefix, request) => (method, params) => request(method, { ...params, name: prefix + params.name });

/** Its daemon outlives it, and is ended through the same home. */
async function throughMcporter(t, urls) {
  const file = configFor(
    t,
    urls.map((baseUrl) => ({ baseUrl, lifecycle: 'keep-alive' })),
    { imports: [] },
  );
  const command = ['env', `HOME=${scratch(t)}`, ...rival('mcporter'), '--config', file];
  t.after(() => spawnSync('env', [...command.slice(1), 'daemon', 'stop']));
  return withPrefix('s0__', await overStdio(t, [...command, 'serve'], '--stdio'));
}

async function calls(t, urls) {
  const contenders = {
    direct: withPrefix('', await overStdio(t, COMMAND, urls[0])),
    routed: withPrefix(
      's0_',
      await overStdio(
        t,
        OURS,
        configFor(
          t,
          urls.map((url) => ({ url })),
        ),
      ),
    ),
    mcporter: await throughMcporter(t, urls),
  };
  const rows = await timeAll(contenders, [SHAPES.small(), SHAPES.busy(), SHAPES.image(0.5), SHAPES.escapes(0.5)]);
  printTable('a call to one of ten servers', rows);
  return Object.entries(rows).flatMap(([shape, { direct, routed, mcporter }]) => [
    ...(routed <= 1.1 * direct ? [] : [`a routed ${shape} within 1.1 times a direct one`]),
    ...(routed <= mcporter / 2 ? [] : [`a routed ${shape} in half the time of mcporter`]),
  ]);
}

async function memory(t, urls) {
  async function peakOf(command, ...targets) {
    const running = [];
    for (const target of targets) running.push((await overStdio(t, command, target)).client);
    const sum = running.reduce((total, client) => total + client.peakMiB(), 0);
    await Promise.all(running.map((client) => client.close()));
    return sum;
  }
  const row = {
    'one server': await peakOf(COMMAND, urls[0]),
    'ten servers': await peakOf(
      OURS,
      configFor(
        t,
        urls.map((url) => ({ url })),
      ),
    ),
    'ten of mcp-remote': await peakOf(BRIDGES['mcp-remote'], ...urls),
  };
  compare('resident memory', { 'after the first list': row }, (mib) => `${mib.toFixed(0)} MiB`);
  const [one, ten, theirs] = Object.values(row);
  return [
    ...(ten <= 1.3 * one ? [] : ['ten servers in 1.3 times the memory of one']),
    ...(ten <= theirs / 8 ? [] : ["an eighth of mcp-remote's memory"]),
  ];
}

async function distantLists(t, rounds) {
  const { link, trust } = await hostedServer(t, {});
  const urls = await Promise.all(Array.from({ length: 10 }, async () => `${(await link()).origin}/handshake`));
  const contenders = {
    'one server': [COMMAND, urls[0]],
    'ten servers': [
      OURS,
      configFor(
        t,
        urls.map((url) => ({ url })),
      ),
    ],
  };
  async function list([command, target]) {
    const [began, client] = [performance.now(), new Client(command, target, trust)];
    try {
      await client.initialize(LISTS);
      return { 'start to three lists': (performance.now() - began) / LINK.roundTripMs };
    } finally {
      await client.close();
    }
  }
  const samples = samplesOf(contenders);
  for (let round = 0; round < rounds; round++)
    for (const [name, contender] of Object.entries(contenders)) await samples.take(name, list(contender));
  compare('round trips to distant servers', samples.medians(), (value) => value.toFixed(1));
  const [one, ten] = Object.values(samples.medians()['start to three lists']);
  return ten <= 1.3 * one ? [] : ['ten distant servers list in 1.3 times the time of one'];
}

async function longLists(t, urls) {
  const contenders = {};
  for (const count of [2000, 20_000]) {
    const entries = urls.map((url) => ({ url, headers: { 'x-more-tools': `${count / urls.length}` } }));
    contenders[`${count} tools`] = Object.assign(await overStdio(t, OURS, configFor(t, entries)), { count });
  }
  async function run(request) {
    const { tools } = await request('tools/list', {});
    assert.equal(tools.filter(({ name }) => name.includes('_get_')).length, request.count);
  }
  printTable('ten servers', { 'one merged list': await time(contenders, { run }) });
}

/** Resolves to the targets that were missed. */
export async function several(t, { rounds = 5 }) {
  const urls = await Promise.all(Array.from({ length: 10 }, async () => `${await startServer(t)}/handshake`));
  const misses = [...(await calls(t, urls)), ...(await memory(t, urls)), ...(await distantLists(t, rounds))];
  await longLists(t, urls);
  return misses;
}
