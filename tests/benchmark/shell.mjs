// One call from a shell, from the start of the process to its end.
import assert from 'node:assert/strict';
import { finish } from '../support/basics.mjs';
import { COMMAND, sandboxWith } from '../support/command.mjs';
import { printTable, samplesOf, startServer } from './bench.mjs';
import { rival } from './rivals.mjs';

const CALLERS = {
  'mcp-gangway call': (url) => [...COMMAND, 'call', url, 'echo', 'text=ahoy'],
  'Inspector --cli': (url) => [
    ...rival('mcp-inspector'),
    ...`--cli ${url} --transport http --method tools/call --tool-name echo --tool-arg text=ahoy`.split(' '),
  ],
  'mcporter call': (url) => [
    ...rival('mcporter'),
    ...`call --http-url ${url} --allow-http --tool echo --args {"text":"ahoy"}`.split(' '),
  ],
};

async function time(t, [program, ...args], { env }) {
  const began = performance.now();
  const { code, stdout, stderr } = await finish(t, program, args, { env, cwd: env.HOME });
  const ms = performance.now() - began;
  assert(code === 0 && stdout.includes('ahoy'), stderr || stdout);
  return { 'one call': ms };
}

/** Resolves to the targets that were missed. */
export async function shell(t, { rounds = 11 }) {
  const [url, sandbox, samples] = [`${await startServer(t)}/handshake`, sandboxWith(t), samplesOf(CALLERS)];
  for (let round = 0; round < rounds; round++) {
    for (const [name, command] of Object.entries(CALLERS)) await samples.take(name, time(t, command(url), sandbox));
  }
  printTable('from a shell', samples.medians());
  const [[, ours], ...rivals] = Object.entries(samples.medians()['one call']);
  return rivals.filter(([, theirs]) => !(ours <= theirs / 2)).map(([name]) => `call in half the time of ${name}`);
}
