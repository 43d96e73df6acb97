// A server that does as little as it can, with a face for each path that is timed.
// /handshake, /modern and /sse speak those protocols, and /signed-in wants a token.
// Arguments: a port, and a TLS key and certificate. Prints its origin.
import * as http from 'node:http';
import * as https from 'node:https';
import { setImmediate as nextTurn } from 'node:timers/promises';

const [port = 0, key, cert] = process.argv.slice(2);
const INFO = { name: 'benchmark', version: '1.0.0' };
const EVENTS = { 'content-type': 'text/event-stream' };
const [payloads, streams] = [new Map(), []];
const once = (name, make) => payloads.get(name) ?? payloads.set(name, Buffer.from(make())).get(name);

const tool = (name) => ({
  name,
  description: `Does what ${name} says, "quickly".`,
  inputSchema: { type: 'object', properties: { text: { type: 'string' }, size: { type: 'number' } } },
  annotations: { readOnlyHint: true },
});

function resultOf({ method, params }, isModern) {
  const json = (result) => JSON.stringify(isModern ? { resultType: 'complete', ...result } : result);
  const [capabilities, cached] = [{ tools: {} }, isModern && { ttlMs: 60_000, cacheScope: 'public' }];
  if (method === 'initialize') return json({ protocolVersion: params.protocolVersion, capabilities, serverInfo: INFO });
  if (method === 'server/discover') return json({ supportedVersions: ['2026-07-28'], capabilities, ...cached });
  if (method === 'tools/list') {
    // A cursor asks for a page of that many more tools.
    const more = Array.from({ length: Number(params?.cursor ?? 0) }, (_, index) => `get_${index}`);
    return once(`${isModern} ${more.length}`, () =>
      json({ tools: ['echo', 'image', 'trickle', ...more].map(tool), ...cached }),
    );
  }
  if (method !== 'tools/call') return json({});
  const { text, size } = params.arguments;
  if (params.name === 'echo') return json({ content: [{ type: 'text', text }] });
  const image = () => ({ type: 'image', mimeType: 'image/png', data: 'iVBORw0K'.repeat(size / 8) });
  return once(`${isModern} image ${size}`, () => json({ content: [image()] }));
}

async function answer(message, path, response) {
  const isModern = path === '/modern';
  const isDeclared = message.params?._meta?.['io.modelcontextprotocol/protocolVersion'] !== undefined;
  if (message.id === undefined) return response.writeHead(202).end();
  if (isModern !== isDeclared) return response.writeHead(400).end();
  const parts = [`{"jsonrpc":"2.0","id":${JSON.stringify(message.id)},"result":`, resultOf(message, isModern), '}'];
  if (path.startsWith('/sse/')) {
    response.writeHead(202).end();
    return ['data: ', ...parts, '\n\n'].forEach((part) => streams[path.slice('/sse/'.length)].write(part));
  }
  if (message.params?.name !== 'trickle') {
    const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
    const session = message.method === 'initialize' && { 'mcp-session-id': 'benchmark' };
    return response
      .writeHead(200, { 'content-type': 'application/json', 'content-length': body.length, ...session })
      .end(body);
  }
  response.writeHead(200, EVENTS);
  for (const piece of `data: ${parts.join('')}\n\n`.match(/.{1,7}/gs)) await nextTurn(response.write(piece));
  response.end();
}

/** An authorization server that agrees to everything. */
function authorize({ pathname, searchParams: query }, request, response) {
  const documents = {
    '/.well-known/oauth-protected-resource': { resource: `${origin()}/signed-in`, authorization_servers: [origin()] },
    '/.well-known/oauth-authorization-server': {
      issuer: origin(),
      ...Object.fromEntries(
        ['authorization', 'token', 'registration'].map((it) => [`${it}_endpoint`, `${origin()}/${it}`]),
      ),
    },
    '/registration': { client_id: 'benchmark' },
    '/token': {
      access_token: 'benchmark-token',
      token_type: request.headers.dpop ? 'DPoP' : 'Bearer',
      expires_in: 3600,
    },
  };
  if (pathname === '/authorization')
    return response
      .writeHead(302, { location: `${query.get('redirect_uri')}?code=c&state=${query.get('state')}` })
      .end();
  response.writeHead(documents[pathname] ? 200 : 404, { 'content-type': 'application/json' });
  response.end(JSON.stringify(documents[pathname]));
}

function handle(request, response, body) {
  const { method, url: path, headers } = request;
  if (headers.origin) {
    for (const name of ['allow-origin', 'allow-headers', 'allow-methods', 'expose-headers'])
      response.setHeader(`access-control-${name}`, '*');
    if (method === 'OPTIONS') return response.writeHead(204, { 'access-control-max-age': 600 }).end();
  }
  if (!/^\/(handshake|modern|sse|signed-in)/.test(path)) return authorize(new URL(path, origin()), request, response);
  if (path === '/signed-in' && !headers.authorization) return response.writeHead(401).end();
  if (path === '/sse' && method === 'GET')
    return response.writeHead(200, EVENTS).write(`event: endpoint\ndata: /sse/${streams.push(response) - 1}\n\n`);
  if (method !== 'POST' || path === '/sse') return response.writeHead(405).end();
  return answer(JSON.parse(body), path, response);
}

const server = (key ? https : http).createServer({ key, cert, keepAliveTimeout: 600_000 }, (request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk)).on('end', () => handle(request, response, Buffer.concat(chunks)));
});
const origin = () => `${key ? 'https://localhost' : 'http://127.0.0.1'}:${server.address().port}`;
// LISTEN_AFTER_MS plays a server that is slow to boot.
setTimeout(
  () => server.listen({ port: Number(port), host: '127.0.0.1', backlog: 8192 }, () => console.log(origin())),
  Math.max(0, Number(process.env.LISTEN_AFTER_MS ?? 0) - performance.now()),
);
