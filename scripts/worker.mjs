// Serves examples/worker on workerd, on loopback. Reads PORT, UPSTREAM_URL and GATEWAY_TOKEN.
// With --team it serves examples/team instead, with a provider and servers of its own.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { at, install, run } from './tools.mjs';
import { workerdCommand } from './workerd.mjs';

const { team } = parseArgs({ options: { team: { type: 'boolean' } } }).values;
const [children, cleanUps] = [[], []];

function stop() {
  // On SIGTERM workerd would wait for its clients to close their streams.
  children.forEach((child) => child.kill('SIGKILL'));
  cleanUps.splice(0).forEach((cleanUp) => cleanUp());
}

function launch(program, args, options) {
  const child = spawn(program, args, options);
  children.push(child);
  child.on('exit', (code) => {
    process.exitCode ||= code;
    stop();
  });
  return child;
}

async function startExampleServer() {
  install('examples');
  const options = { env: { ...process.env, PORT: '0' }, stdio: ['ignore', 'pipe', 2] };
  const [line] = await once(launch(process.execPath, [at('examples', 'server.mjs')], options).stdout, 'data');
  return /http\S+/.exec(line)[0];
}

run(process.execPath, ['scripts/build.mjs']);
install('tests', ['--ignore-scripts=false']);
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stop);

const port = Number(process.env.PORT || 8787);
const origin = `http://127.0.0.1:${port}`;
const url = `${origin}/mcp`;

async function prepareOne() {
  const variables = {
    UPSTREAM_URL: process.env.UPSTREAM_URL || (await startExampleServer()),
    GATEWAY_TOKEN: process.env.GATEWAY_TOKEN || randomBytes(18).toString('base64url'),
  };
  const prefix = process.env.GATEWAY_TOKEN ? '' : `GATEWAY_TOKEN=${variables.GATEWAY_TOKEN} `;
  return {
    example: 'worker',
    variables,
    advice: `Try:\n  ${prefix}node pkg/cli.cjs check ${url} --bearer-env GATEWAY_TOKEN`,
  };
}

async function prepareTeam() {
  install('examples');
  // The provider forgets everyone between runs, so the gateway must too.
  rmSync(at('target', `team-${port}`), { recursive: true, force: true });
  const { startSurroundings } = await import('./team.mjs');
  const variables = await startSurroundings({ after: (cleanUp) => cleanUps.push(cleanUp) }, origin);
  const advice = `Open ${origin}/connections, or try:
  node pkg/cli.cjs login ${url}
  node pkg/cli.cjs call ${url} north_whoami
Any name and password sign in. Only "captain" may use tools that write.`;
  return { example: 'team', kv: 'OAUTH_KV', variables, advice };
}

const { example, kv, variables, advice } = await (team ? prepareTeam() : prepareOne());
const worker = {
  entry: at('examples', example, 'index.js'),
  port,
  variables: Object.keys(variables),
  objects: { SESSIONS: 'GatewaySession' },
  kv,
};
const command = await workerdCommand(at('target', `${example}-${port}`), [worker]);
launch(...command, { env: { ...process.env, ...variables }, stdio: ['ignore', 1, 2] });
console.log(`The gateway is at ${url}. ${advice}`);
