// What it costs the gateway to act as each person: with their own token, and with one minted for them.
import { readFileSync } from 'node:fs';
import { CLI, at, finish } from '../support/basics.mjs';
import { startIssuer } from '../worker/issuer.mjs';
import { bearer, startGateway, startWorker } from '../worker/scene.mjs';
import { PlainBrowser, startTeam } from '../worker/team.mjs';
import { printCells, printTable, startServer } from './bench.mjs';
import { SHAPES, median, timeAll } from './shapes.mjs';
import { inSession, stateless } from './worker.mjs';

const [ROUNDS, CALLERS] = [7, 200];
const portOf = ({ url }) => Number(new URL(url).port);

/** A gateway at which one person has connected the server, and that person's header. */
async function connected(t, url, place) {
  const team = await startTeam(t, ({ login }, accounts) => {
    const oauth = { perUser: true, authorizationServer: accounts.issuer, scope: 'notes:read', resource: url };
    return { login, ...place({ url, oauth }) };
  });
  const browser = new PlainBrowser(team, 'ada');
  const { token } = await browser.signIn();
  await browser.manage({ connect: 'upstream' });
  return [portOf(team), bearer(token)];
}

async function perUser(t, url) {
  const plain = await startWorker(
    t,
    at('tests', 'benchmark', 'workers', 'pass-through.mjs'),
    () => ({ UPSTREAM_URL: url }),
    { objects: {} },
  );
  const one = await connected(t, url, (upstream) => ({ upstream }));
  const several = await connected(t, url, (server) => ({ servers: { upstream: server } }));
  const routed = stateless(...several);
  const contenders = {
    'pass-through': stateless(portOf(plain)),
    stateless: stateless(...one),
    'in a session': await inSession(...one),
    'among `servers`': (method, params) => routed(method, { ...params, name: `upstream_${params.name}` }),
  };
  printTable('Per-user', await timeAll(contenders, [SHAPES.small()]));
}

/** Linux counts it in nanoseconds, and workerd runs Workers on its main thread. */
const cpuMs = (worker) => Number(readFileSync(`/proc/${worker.pid()}/schedstat`, 'utf8').split(' ')[0]) / 1e6;

/** Every call is a new caller's, so one gateway mints for each and the other only verifies. */
async function minting(t, url) {
  const [issuer, { stdout: key }] = [await startIssuer(t), await finish(t, process.execPath, [CLI, 'keygen'])];
  const options = { upstream: { url }, jwt: issuer.options };
  const gateways = [await startGateway(t, options), await startGateway(t, { ...options, mint: { keys: [key] } })];
  const samples = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    const tokens = await Promise.all(Array.from({ length: CALLERS }, () => issuer.sign({ sub: crypto.randomUUID() })));
    for (const [index, gateway] of gateways.entries()) {
      const before = cpuMs(gateway);
      for (const token of tokens) await SHAPES.small().run(stateless(portOf(gateway), bearer(token)));
      samples[index].push((cpuMs(gateway) - before) / CALLERS);
    }
  }
  const [without, minted] = samples.map(median);
  const cells = { 'verifies only': without, 'also mints': minted, 'the token': minted - without };
  const row = Object.fromEntries(Object.entries(cells).map(([name, ms]) => [name, `${ms.toFixed(2)} ms`]));
  printCells('Minting', { "CPU for a new caller's call": row });
}

export async function team(t) {
  const url = `${await startServer(t)}/modern`;
  await perUser(t, url);
  if (process.platform === 'linux') await minting(t, url);
}
