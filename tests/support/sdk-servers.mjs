// A server of each era on the official SDKs, with the same tools and one resource.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { json } from 'node:stream/consumers';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import * as types from '@modelcontextprotocol/sdk/types.js';
import { Server as ModernServer, createMcpHandler, inputRequired } from '@modelcontextprotocol/server';
import { serve } from './basics.mjs';

export const RESOURCE = 'test://note';

const INFO = { name: 'sdk-server', version: '1.0.0' };
const capabilities = { tools: { listChanged: true }, resources: { subscribe: true }, logging: {} };
const text = (value) => ({ content: [{ type: 'text', text: value }] });
const QUESTIONS = {
  elicit: {
    method: 'elicitation/create',
    params: {
      message: 'Which colour?',
      requestedSchema: { type: 'object', properties: { colour: { type: 'string' } } },
    },
  },
  sample: {
    method: 'sampling/createMessage',
    params: { messages: [{ role: 'user', content: { type: 'text', text: 'Say a word' } }], maxTokens: 9 },
  },
  roots: { method: 'roots/list' },
};

/** Each tool gets its arguments and `{ signal, progress, ask, state }`, whose functions hide the era. */
const TOOLS = {
  echo: (input) => text(input.text),
  async progress(_, { progress }) {
    for (const step of [1, 2, 3]) await progress(step);
    return text('done');
  },
  async wait(_, { signal, state }) {
    state.waits++;
    if (!signal.aborted) await once(signal, 'abort');
    state.cancellations++;
    return text('cancelled');
  },
  elicit: (_, { ask }) => ask(QUESTIONS.elicit, (reply) => text(`${reply.action} ${reply.content.colour}`)),
  sample: (_, { ask }) => ask(QUESTIONS.sample, (reply) => text(reply.content.text)),
  roots: (_, { ask }) => ask(QUESTIONS.roots, (reply) => text(reply.roots[0].uri)),
  read_note: () => text('a note'),
  delete_note: () => text('deleted'),
};
const HINTS = { read_note: { readOnlyHint: true }, delete_note: { readOnlyHint: false, destructiveHint: true } };
export const TOOL_NAMES = Object.keys(TOOLS);

const listTools = () => ({
  tools: TOOL_NAMES.map((name) => ({ name, inputSchema: { type: 'object' }, annotations: HINTS[name] })),
});
const listResources = () => ({ resources: [{ uri: RESOURCE, name: 'note' }] });
const readResource = () => ({ contents: [{ uri: RESOURCE, text: 'a note' }] });

function callTool({ name, arguments: input, _meta }, { notify, ...context }) {
  context.state.calls.push(name);
  const progress = (step) =>
    notify({ method: 'notifications/progress', params: { progressToken: _meta.progressToken, progress: step } });
  return TOOLS[name](input, { ...context, progress });
}

/** `guard(request, response)` may answer a request itself, and returns true if it has. */
async function listen(t, guard, handle) {
  const state = { calls: [], waits: 0, cancellations: 0, received: [] };
  const served = await serve(t, async (request, response) => {
    if (await guard?.(request, response)) return;
    const body = request.method === 'POST' ? await json(request).catch(() => undefined) : undefined;
    if (body) state.received.push(body);
    await handle(request, response, body, state);
  });
  return Object.assign(state, served, { url: `${served.origin}/mcp` });
}

function sessionServer(state) {
  const server = new Server(INFO, { capabilities });
  const subscriptions = new Set();
  server.setRequestHandler(types.ListToolsRequestSchema, listTools);
  server.setRequestHandler(types.ListResourcesRequestSchema, listResources);
  server.setRequestHandler(types.ReadResourceRequestSchema, readResource);
  server.setRequestHandler(types.SubscribeRequestSchema, ({ params }) => (subscriptions.add(params.uri), {}));
  server.setRequestHandler(types.UnsubscribeRequestSchema, ({ params }) => (subscriptions.delete(params.uri), {}));
  server.setRequestHandler(types.CallToolRequestSchema, ({ params }, { signal, sendNotification, sendRequest }) => {
    const ask = (question, finish) => sendRequest(question, types.ResultSchema).then(finish);
    return callTool(params, { signal, notify: sendNotification, ask, state });
  });
  return { server, subscriptions };
}

/** SDK 1.x on Streamable HTTP, with sessions. */
export async function startHandshakeServer(t, { guard } = {}) {
  const sessions = new Map();
  const running = await listen(t, guard, async (request, response, body, state) => {
    const id = request.headers['mcp-session-id'];
    if (id && !sessions.has(id)) return response.writeHead(404).end();
    if (id) return sessions.get(id).transport.handleRequest(request, response, body);
    const session = sessionServer(state);
    session.transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (opened) => sessions.set(opened, session),
      onsessionclosed: (closed) => sessions.delete(closed),
    });
    await session.server.connect(session.transport);
    return session.transport.handleRequest(request, response, body);
  });
  const each = (action) => Promise.all([...sessions.values()].map(action));
  t.after(() => each(({ server }) => server.close()));
  return Object.assign(running, {
    era: 'handshake',
    sessions,
    changeTools: () => each(({ server }) => server.sendToolListChanged()),
    updateResource: () =>
      each(({ server, subscriptions }) => subscriptions.has(RESOURCE) && server.sendResourceUpdated({ uri: RESOURCE })),
  });
}

function statelessServer(state) {
  const server = new ModernServer(INFO, { capabilities });
  server.setRequestHandler('tools/list', listTools);
  server.setRequestHandler('resources/list', listResources);
  server.setRequestHandler('resources/read', readResource);
  server.setRequestHandler('tools/call', ({ params }, { mcpReq: { signal, notify, inputResponses } }) => {
    const ask = (question, finish) =>
      inputResponses?.question ? finish(inputResponses.question) : inputRequired({ inputRequests: { question } });
    return callTool(params, { signal, notify, ask, state });
  });
  return server;
}

/** SDK 2.x, which here speaks only 2026-07-28 and refuses `initialize`. */
export async function startModernServer(t, { guard } = {}) {
  const handler = createMcpHandler(() => statelessServer(running), { legacy: 'reject' });
  const handle = toNodeHandler(handler);
  const running = await listen(t, guard, (request, response, body) => handle(request, response, body));
  t.after(() => handler.close());
  return Object.assign(running, {
    era: 'modern',
    changeTools: () => handler.notify.toolsChanged(),
    updateResource: () => handler.notify.resourceUpdated(RESOURCE),
  });
}
