// Serves examples/worker on workerd, on loopback. Reads PORT, UPSTREAM_URL and GATEWAY_TOKEN.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { at, install, run } from './tools.mjs';
import { workerdCommand } from './workerd.mjs';

const children = [];
// On SIGTERM workerd would wait for its clients to close their streams.
const stop = () => children.forEach((child) => child.kill('SIGKILL'));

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
const variables = {
  UPSTREAM_URL: process.env.UPSTREAM_URL || (await startExampleServer()),
  GATEWAY_TOKEN: process.env.GATEWAY_TOKEN || randomBytes(18).toString('base64url'),
};
const worker = {
  entry: at('examples', 'worker', 'index.js'),
  port,
  variables: Object.keys(variables),
  objects: { SESSIONS: 'GatewaySession' },
};
const command = await workerdCommand(at('target', `worker-${port}`), [worker]);
launch(...command, { env: { ...process.env, ...variables }, stdio: ['ignore', 1, 2] });

const url = `http://127.0.0.1:${port}/mcp`;
const prefix = process.env.GATEWAY_TOKEN ? '' : `GATEWAY_TOKEN=${variables.GATEWAY_TOKEN} `;
console.log(`The gateway is at ${url}. Try:\n  ${prefix}node pkg/cli.cjs check ${url} --bearer-env GATEWAY_TOKEN`);
