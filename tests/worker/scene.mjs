// A gateway on real workerd, and plain HTTP clients of both eras.
import assert from 'node:assert/strict';
import { on, once } from 'node:events';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { WebSocket } from 'ws';
import { workerdCommand } from '../../scripts/workerd.mjs';
import { at, freePort, scratch, start, until } from '../support/basics.mjs';

export const TOKEN = 'a shared/secret';
export const bearer = (token = TOKEN) => ({ authorization: `Bearer ${token}` });

export const isListening = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => (socket.destroy(), resolve(true)));
    socket.on('error', () => resolve(false));
  });

/** `variablesFor` takes the gateway's URL. `restart` kills workerd and keeps its storage. */
export async function startWorker(t, entry, variablesFor, { port, ...bindings } = {}) {
  port ??= await freePort();
  const [origin, url] = [`http://127.0.0.1:${port}`, `http://127.0.0.1:${port}/mcp`];
  const worker = {
    entry,
    port,
    variables: Object.keys(variablesFor(url)),
    objects: { SESSIONS: 'GatewaySession' },
    ...bindings,
  };
  let running;
  t.after(() => running.child.kill('SIGKILL'));
  const folder = scratch(t);
  const command = await workerdCommand(folder, [worker]);
  const launch = async (env) => {
    running = start(t, ...command, { env });
    await until(() => isListening(port), 'workerd to listen');
  };
  await launch(variablesFor(url));
  return {
    origin,
    url,
    folder,
    pid: () => running.child.pid,
    output: () => running.stdout + running.stderr,
    logs: () => running.stdout.split('\n').flatMap((line) => (line.startsWith('{') ? [JSON.parse(line)] : [])),
    async restart(changed = variablesFor) {
      running.child.kill('SIGKILL');
      await running.ended;
      await launch(changed(url));
    },
  };
}

/** `options` may be a function of the gateway's URL. */
export async function startGateway(t, options, entry = 'entry.mjs') {
  const variables = (given) => (url) => ({ OPTIONS: JSON.stringify(typeof given === 'function' ? given(url) : given) });
  const worker = await startWorker(t, at('tests', 'worker', entry), variables(options));
  return { ...worker, restart: (changed = options) => worker.restart(variables(changed)) };
}

export const fronting = (t, server, options, entry) =>
  startGateway(t, { token: TOKEN, ...options, upstream: { url: server.url, ...options?.upstream } }, entry);

const JSON_HEADERS = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
let lastId = 0;

export const request = (method, params) => ({ jsonrpc: '2.0', id: ++lastId, method, params });
export const toolCall = (name, input = {}) => request('tools/call', { name, arguments: input });
export const initialize = () =>
  request('initialize', { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'x', version: '1' } });

export const post = (url, body, headers = bearer(), init = {}) =>
  fetch(url, { method: 'POST', headers: { ...JSON_HEADERS, ...headers }, body: JSON.stringify(body), ...init });

/** The last message of a response, whether that is JSON or events. */
export async function answerOf(response) {
  const text = await response.text();
  return JSON.parse(
    text.startsWith('{')
      ? text
      : text
          .match(/^data: .*$/gm)
          .at(-1)
          .slice('data: '.length),
  );
}

export function postModern(url, message, headers = bearer(), init = {}) {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientInfo': { name: 'x', version: '1' },
    'io.modelcontextprotocol/clientCapabilities': {},
    ...message.params?._meta,
  };
  const name = message.params?.name;
  const mirrored = {
    'mcp-protocol-version': '2026-07-28',
    'mcp-method': message.method,
    ...(name && { 'mcp-name': name }),
  };
  return post(url, { ...message, params: { ...message.params, _meta } }, { ...mirrored, ...headers }, init);
}

export async function openSession(url, credential = bearer()) {
  const opening = await post(url, initialize(), credential);
  assert.ok((await answerOf(opening)).result);
  const id = opening.headers.get('mcp-session-id');
  const headers = { ...credential, 'mcp-session-id': id, 'mcp-protocol-version': '2025-11-25' };
  assert.equal((await post(url, { jsonrpc: '2.0', method: 'notifications/initialized' }, headers)).status, 202);
  const send = (message, init) => post(url, message, headers, init);
  const echo = async (text) => (await answerOf(await send(toolCall('echo', { text })))).result.content[0].text;
  return { id, headers, send, echo };
}

/** `ask` sends a request, and resolves to its answer. `heard` collects all else. */
export async function openSocket(t, url, credential = bearer()) {
  // Compressed, the large messages of a test would fit into the network's buffers.
  const socket = new WebSocket(url.replace('http', 'ws'), { headers: credential, perMessageDeflate: false });
  t.after(() => socket.terminate());
  await once(socket, 'open');
  const heard = [];
  socket.on('message', (data) => JSON.parse(data).method && heard.push(JSON.parse(data)));
  const send = (message) => socket.send(JSON.stringify(message));
  async function ask(message) {
    send(message);
    for await (const [data] of on(socket, 'message', { close: ['close'] })) {
      const answer = JSON.parse(data);
      if (answer.id === message.id && !answer.method) return answer;
    }
    throw new Error('The socket has closed');
  }
  assert.ok((await ask(initialize())).result);
  send({ jsonrpc: '2.0', method: 'notifications/initialized' });
  return { send, ask, heard, socket };
}

/** Opens a session's listening stream. `heard` collects its messages, and `ended` resolves at its end. */
export async function openStream(t, url, headers) {
  const controller = new AbortController();
  t.after(() => controller.abort());
  return readStream(await fetch(url, { headers, signal: controller.signal }));
}

export function readStream(response) {
  const heard = [];
  const lines = createInterface({ input: Readable.fromWeb(response.body) });
  lines.on('line', (line) => line.startsWith('data: ') && heard.push(JSON.parse(line.slice('data: '.length))));
  return { status: response.status, heard, ended: once(lines, 'close').catch(() => {}) };
}
