// The gateway beside other Workers, all on one workerd.
import { Agent, request as httpRequest } from 'node:http';
import { text } from 'node:stream/consumers';
import { workerdCommand } from '../../scripts/workerd.mjs';
import { at, freePort, scratch, start, until } from '../support/basics.mjs';
import { isListening } from '../worker/scene.mjs';
import { printTable, startServer } from './bench.mjs';
import { META, OPENING, SHAPES, timeAll } from './shapes.mjs';

const GATEWAY_TOKEN = 'benchmark';
const HEADERS = {
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
  authorization: `Bearer ${GATEWAY_TOKEN}`,
};
const agent = new Agent({ keepAlive: true });
let lastId = 0;

async function post(port, method, params, headers) {
  const options = { host: '127.0.0.1', port, path: '/mcp', method: 'POST', agent, headers: { ...HEADERS, ...headers } };
  const body = JSON.stringify({ jsonrpc: '2.0', id: ++lastId, method, params });
  const response = await new Promise((resolve, reject) => httpRequest(options, resolve).on('error', reject).end(body));
  const answer = await text(response);
  const { result, error } = JSON.parse(answer.slice(answer.indexOf('{')));
  if (error) throw new Error(error.message);
  return { result, session: response.headers['mcp-session-id'] };
}

export const stateless = (port, more) => async (method, params) => {
  const headers = {
    'mcp-protocol-version': '2026-07-28',
    'mcp-method': method,
    ...(params.name && { 'mcp-name': params.name }),
    ...more,
  };
  return (await post(port, method, { ...params, _meta: META }, headers)).result;
};

export async function inSession(port, more) {
  const { session } = await post(port, 'initialize', OPENING, more);
  return async (method, params) => (await post(port, method, params, { ...more, 'mcp-session-id': session })).result;
}

export async function worker(t) {
  const env = { UPSTREAM_URL: `${await startServer(t)}/modern`, GATEWAY_TOKEN };
  const describe = async (entry, objects) => ({ entry, objects, port: await freePort(), variables: Object.keys(env) });
  const workers = [
    await describe(at('tests', 'benchmark', 'workers', 'pass-through.mjs')),
    await describe(at('tests', 'benchmark', 'workers', 'reading.mjs')),
    await describe(at('examples', 'worker', 'index.js'), { SESSIONS: 'GatewaySession' }),
    await describe(at('tests', 'benchmark', 'workers', 'sdk-proxy.mjs')),
  ];
  start(t, ...(await workerdCommand(scratch(t), workers)), { env, stdio: ['ignore', 'ignore', 2] });
  t.after(() => agent.destroy());
  const [plain, reading, ours, sdk] = workers.map(({ port }) => port);
  await until(() => isListening(sdk), 'workerd');
  const contenders = {
    'pass-through': stateless(plain),
    'reads both bodies': stateless(reading),
    stateless: stateless(ours),
    'in a session': await inSession(ours),
    'SDK proxy': stateless(sdk),
    'SDK proxy, spared discovery': stateless(sdk, { 'spare-discovery': '1' }),
  };
  const shapes = [
    SHAPES.small(),
    SHAPES.image(0.5),
    SHAPES.escapes(0.5),
    SHAPES.trickle(),
    SHAPES.tools(),
    SHAPES.flood(0.25),
  ];
  printTable('Worker', await timeAll(contenders, shapes));
}
