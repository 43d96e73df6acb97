// A small server that can be deployed anew in either era, and keeps all that it was sent.
import { text } from 'node:stream/consumers';
import { serve } from '../support/basics.mjs';

const VERSION = 'io.modelcontextprotocol/protocolVersion';
const SUBSCRIPTION = 'io.modelcontextprotocol/subscriptionId';
const EVENTS = { 'content-type': 'text/event-stream' };
const event = (message) => `data: ${JSON.stringify({ jsonrpc: '2.0', ...message })}\n\n`;

/** `tools` maps names to functions of `{ response, message, reply, refuse }`. Any other tool echoes its `text`. */
export async function startPlainServer(t, era, { tools = {}, hasStream = true, onNotification } = {}) {
  const capabilities = hasStream ? { tools: { listChanged: true }, resources: { subscribe: true } } : { tools: {} };
  const state = { era, seen: [], runs: [], sessions: new Set(), streams: new Map() };
  let opened = 0;

  function listen(response, _meta) {
    response.writeHead(200, EVENTS).flushHeaders();
    state.streams.set(response, _meta);
    response.on('close', () => state.streams.delete(response));
  }

  const { origin } = await serve(t, async (request, response) => {
    const body = await text(request).catch(() => '');
    const message = body ? JSON.parse(body) : {};
    const { id, method, params } = message;
    state.seen.push({ verb: request.method, headers: request.headers, ...message });
    const send = (status, members, headers) =>
      response
        .writeHead(status, { 'content-type': 'application/json', ...headers })
        .end(JSON.stringify({ jsonrpc: '2.0', id: id ?? null, ...members }));
    const kind = state.era === 'modern' ? { resultType: 'complete' } : {};
    const reply = (result, headers) => send(200, { result: { ...kind, ...result } }, headers);
    const refuse = (status, error, headers) => send(status, { error }, headers);
    const session = request.headers['mcp-session-id'];

    if (state.era === 'modern') {
      if (request.method !== 'POST') return response.writeHead(405).end();
      if (id !== undefined && !params?._meta?.[VERSION])
        return refuse(400, { code: -32022, message: 'Unsupported version', data: { supported: ['2026-07-28'] } });
      if (method === 'server/discover')
        return reply({ supportedVersions: ['2026-07-28'], capabilities }, { 'set-cookie': 'backend=seven' });
      if (method === 'subscriptions/listen') {
        const _meta = { [SUBSCRIPTION]: id };
        listen(response, _meta);
        const agreed = { _meta, notifications: params.notifications };
        return response.write(event({ method: 'notifications/subscriptions/acknowledged', params: agreed }));
      }
    } else if (method === 'initialize') {
      state.sessions.add(`session-${++opened}`);
      return reply(
        { protocolVersion: '2025-11-25', capabilities, serverInfo: { name: 'plain', version: '1' } },
        { 'mcp-session-id': `session-${opened}`, 'set-cookie': 'backend=seven' },
      );
    } else if (!state.sessions.has(session)) {
      return refuse(session ? 404 : 400, { code: -32000, message: 'No such session' });
    } else if (request.method === 'DELETE') {
      state.sessions.delete(session);
      return response.end();
    } else if (request.method === 'GET') {
      return hasStream ? listen(response) : response.writeHead(405).end();
    }

    if (id === undefined || !method) return onNotification?.(message, response) || response.writeHead(202).end();
    if (method === 'tools/list')
      return reply({ tools: [{ name: 'echo', inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } }] });
    if (method !== 'tools/call') return reply({});
    state.runs.push(params.arguments?.text);
    if (tools[params.name]) return tools[params.name]({ response, message, reply, refuse });
    reply({ content: [{ type: 'text', text: params.arguments?.text }] });
  });

  return Object.assign(state, {
    url: `${origin}/mcp`,
    /** Sends a message on every listening stream. */
    announce: (message) =>
      state.streams.forEach((_meta, stream) =>
        stream.write(event({ ...message, params: { ...message.params, _meta } })),
      ),
    redeploy(next) {
      state.era = next;
      state.sessions.clear();
      state.streams.forEach((_, stream) => stream.destroy());
    },
  });
}
