// The section that times stdio bridges side by side, in turns, on one loopback server.
import { compare, samplesOf, startServer } from './bench.mjs';
import { Client } from './client.mjs';
import { targets } from './targets.mjs';
import { workloads } from './workloads.mjs';

const DEADLINE_MS = 40_000;

async function measure(command, origin, { path = '/handshake', run }) {
  const began = performance.now();
  const client = new Client(command, origin + path);
  const deadline = setTimeout(() => client.close(), DEADLINE_MS);
  try {
    await client.initialize();
    return await run(client, performance.now() - began);
  } finally {
    clearTimeout(deadline);
    await client.close();
  }
}

/** Resolves to the targets that were missed. */
export async function speed(t, { bridges, rounds = 3, only = Object.keys(workloads) }) {
  const origin = await startServer(t);
  const samples = samplesOf(bridges);
  for (const workload of only) {
    for (let round = 0; round < rounds; round++) {
      for (const [name, command] of Object.entries(bridges))
        await samples.take(name, measure(command, origin, workloads[workload]));
    }
  }
  const figures = samples.medians();
  compare('cost', figures, (value) => value.toFixed(value < 100 ? 1 : 0));
  return Object.entries(figures)
    .map(([figure, row]) => [figure, row['mcp-remote'] / row['mcp-gangway']])
    .filter(([figure, ratio]) => !(ratio >= targets[figure]))
    .map(([figure, ratio]) => `${figure}: ${ratio.toFixed(1)}x under mcp-remote, not ${targets[figure]}x`);
}
