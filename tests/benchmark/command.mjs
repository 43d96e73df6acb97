// The sections that time the command.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { certify } from '../command/network.mjs';
import { CLI, freePort, scratch, sleep, start, until } from '../support/basics.mjs';
import { COMMAND as OURS } from '../support/command.mjs';
import { BRIDGES, SERVER, mapValues, overStdio, printCells, printTable, startServer } from './bench.mjs';
import { Client } from './client.mjs';
import { OPENING, SHAPES, median, time, timeAll } from './shapes.mjs';

/** Signs in, and returns the command that finds that sign-in. */
async function signedIn(t, url, ...flags) {
  const command = ['env', `MCP_GANGWAY_CONFIG_DIR=${scratch(t)}`, ...OURS, '--store=file', ...flags];
  const login = start(t, command[0], [...command.slice(1), 'login', url, '--no-browser']);
  await fetch(await until(() => /open (http\S+)\n/.exec(login.stderr)?.[1], 'the sign-in URL'));
  await login.ended;
  return command;
}

async function firstAnswer(command, url) {
  const client = new Client(command, url);
  await client.request('initialize', OPENING);
  return () => client.close();
}

/** Like `time`, for contenders that start something and resolve to what stops it. */
async function timeStarts(contenders) {
  const samples = {};
  for (let round = 0; round < 11; round++) {
    for (const [name, begin] of Object.entries(contenders)) {
      const began = performance.now();
      const stop = await begin();
      (samples[name] ??= []).push(performance.now() - began);
      await stop();
    }
  }
  return mapValues(samples, median);
}

export async function starting(t) {
  const origin = await startServer(t);
  const [open, guarded] = [`${origin}/handshake`, `${origin}/signed-in`];
  const stored = await signedIn(t, guarded);
  const plain = ['env', ...OURS];
  const signIn = await timeStarts({
    without: () => firstAnswer(plain, open),
    with: () => firstAnswer(stored, guarded),
  });

  const slowServer = ['LISTEN_AFTER_MS=500', process.execPath, SERVER];
  const boot = await timeStarts({
    async without() {
      const port = await freePort();
      const { child, ended } = start(t, 'env', [...slowServer, port]);
      const init = {
        method: 'POST',
        body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params: OPENING }),
      };
      while (!(await fetch(`http://127.0.0.1:${port}/handshake`, init).catch(() => false))) await sleep(2);
      return () => (child.kill(), ended);
    },
    async with() {
      const { child, ended } = start(t, process.execPath, [
        CLI,
        'run',
        '--path=/handshake',
        '--',
        'env',
        ...slowServer,
        '{port}',
      ]);
      child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params: OPENING })}\n`);
      const [line] = await once(child.stdout, 'data');
      assert.ok(JSON.parse(line).result);
      return () => (child.stdin.end(), ended);
    },
  });
  printTable('start to first answer', {
    'a stored sign-in': signIn,
    '`run`, on a server that listens after 500 ms': boot,
  });
}

export async function translation(t) {
  const origin = await startServer(t);
  const [handshake, modern] = [`${origin}/handshake`, `${origin}/modern`];
  const policy = [...OURS, '--read-only', '--tools=echo,image,trickle,get_*', '--ignore-tool=delete_*'];
  const shapes = [SHAPES.small(), SHAPES.image(), SHAPES.escapes(), SHAPES.tools()];
  const ofHandshake = {
    plain: await overStdio(t, OURS, handshake),
    translated: await overStdio(t, OURS, modern),
    'under policy': await overStdio(t, policy, handshake),
  };
  printTable('handshake-era client', await timeAll(ofHandshake, shapes));
  const ofModern = {
    plain: await overStdio(t, OURS, modern, { isModern: true }),
    translated: await overStdio(t, OURS, handshake, { isModern: true }),
    'under policy': await overStdio(t, policy, modern, { isModern: true }),
  };
  printTable('2026-07-28 client', await timeAll(ofModern, shapes));
}

export async function paths(t) {
  const certificate = certify(t);
  const [origin, secure] = [await startServer(t), await startServer(t, certificate)];
  const trusting = ['env', `NODE_EXTRA_CA_CERTS=${certificate.caFile}`];
  const both = async (url, before = []) => ({
    'mcp-gangway': await overStdio(t, [...before, ...OURS], url),
    'mcp-remote': await overStdio(t, [...before, ...BRIDGES['mcp-remote']], url),
  });
  const plain = await both(`${origin}/handshake`);
  const rows = await timeAll(plain, [SHAPES.escapes(), SHAPES.trickle(), SHAPES.tools(), SHAPES.flood()]);
  const routes = { TLS: await both(`${secure}/handshake`, trusting), 'HTTP+SSE': await both(`${origin}/sse`) };
  for (const [route, contenders] of Object.entries(routes)) {
    for (const shape of [SHAPES.small(), SHAPES.image()])
      rows[`${shape.name} on ${route}`] = await time(contenders, shape);
  }
  printTable('other paths', rows);

  const guarded = `${origin}/signed-in`;
  const credentials = {
    'no credential': await overStdio(t, OURS, `${origin}/handshake`),
    'signed in': await overStdio(t, await signedIn(t, guarded), guarded),
    DPoP: await overStdio(t, await signedIn(t, guarded, '--dpop'), guarded),
  };
  printTable('credentials', await timeAll(credentials, [SHAPES.small(), SHAPES.image()]));
}

export async function scaling(t) {
  const url = `${await startServer(t)}/handshake`;
  const sizes = { image: [0.5, 5], escapes: [1, 10], trickle: [1, 10], tools: [1, 10], flood: [0.1, 1] };
  const rows = {};
  for (const [name, scales] of Object.entries(sizes)) {
    const runs = [];
    for (const shape of scales.map((scale) => SHAPES[name](scale))) {
      const request = await overStdio(t, OURS, url);
      const before = request.client.peakMiB();
      const { ms } = await time({ ms: request }, { ...shape, warmUp: 1, rounds: 3 });
      runs.push({ name: shape.name, ms, mib: Math.round(request.client.peakMiB() - before) });
      await request.client.close();
    }
    const [small, large] = runs;
    rows[small.name] = {
      'time at ten times the size': `${(large.ms / small.ms).toFixed(1)}x`,
      'MiB above the start, at each size': `${small.mib} and ${large.mib}`,
    };
  }
  printCells('input', rows);
}
