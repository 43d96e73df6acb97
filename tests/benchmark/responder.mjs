// A server that does as little as it can, so that what is timed is the bridge. Each path is one face of it:
// /handshake, /modern and /sse speak those protocols, /streamed answers with events, /signed-in wants a token,
// and /moved redirects to /moved/. Any other path is an authorization server's, which agrees to everything.
import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { brotliCompressSync, constants, gzipSync } from 'node:zlib';
import { resultOf } from './results.mjs';

const EVENTS = { 'content-type': 'text/event-stream' };
const JSON_TYPE = { 'content-type': 'application/json' };
const COMPRESSORS = {
  br: (body) => brotliCompressSync(body, { params: { [constants.BROTLI_PARAM_QUALITY]: 4 } }),
  gzip: gzipSync,
};
const sseStreams = [];

const originOf = (request) =>
  `${request.socket.encrypted ? 'https' : 'http'}://${request.authority ?? request.headers.host}`;

async function streamProgress(response, { _meta, arguments: { count } }) {
  for (let progress = 1; progress <= count; progress++) {
    const params = { progressToken: _meta.progressToken, progress, total: count };
    const event = `data: ${JSON.stringify({ jsonrpc: '2.0', method: 'notifications/progress', params })}\n\n`;
    if (!response.write(event)) await once(response, 'drain');
  }
}

async function answer(message, { url: path, headers }, response, { isHosted }) {
  const isModern = path === '/modern';
  const isDeclared = message.params?._meta?.['io.modelcontextprotocol/protocolVersion'] !== undefined;
  if (message.id === undefined) return response.writeHead(202).end();
  if (isModern !== isDeclared) return response.writeHead(400).end();
  if (headers['x-more-tools']) message.params = { ...message.params, cursor: headers['x-more-tools'] };
  const parts = [`{"jsonrpc":"2.0","id":${JSON.stringify(message.id)},"result":`, resultOf(message, isModern), '}'];
  const writeEvent = (stream) => ['data: ', ...parts, '\n\n'].forEach((part) => stream.write(part));
  const session = message.method === 'initialize' && { 'mcp-session-id': 'benchmark' };
  const tool = message.params?.name;
  if (path.startsWith('/sse/')) {
    response.writeHead(202).end();
    writeEvent(sseStreams[path.slice('/sse/'.length)]);
  } else if (tool === 'trickle') {
    response.writeHead(200, EVENTS);
    for (const piece of `data: ${parts.join('')}\n\n`.match(/.{1,7}/gs)) await nextTurn(response.write(piece));
    response.end();
  } else if (tool === 'progress' || path === '/streamed') {
    response.writeHead(200, { ...EVENTS, ...session });
    if (tool === 'progress') await streamProgress(response, message.params);
    writeEvent(response);
    response.end();
  } else {
    const plain = Buffer.concat(parts.map((part) => (typeof part === 'string' ? Buffer.from(part) : part)));
    const isAccepted = (coding) => headers['accept-encoding']?.includes(coding);
    const coding = isHosted && plain.length > 1024 && Object.keys(COMPRESSORS).find(isAccepted);
    const body = coding ? COMPRESSORS[coding](plain) : plain;
    const framing = { 'content-length': body.length, ...(coding && { 'content-encoding': coding }) };
    response.writeHead(200, { ...JSON_TYPE, ...framing, ...session }).end(body);
  }
}

function authorize(request, response, settings) {
  const origin = originOf(request);
  const { pathname, searchParams: query } = new URL(request.url, origin);
  const { issuer = origin, tokenSeconds = 3600 } = settings;
  if (pathname === '/authorization') return response.writeHead(302, { location: callbackFor(query) }).end();
  const endpoints = ['authorization', 'token', 'registration'].map((it) => [`${it}_endpoint`, `${issuer}/${it}`]);
  const documents = {
    '/.well-known/oauth-protected-resource/signed-in': {
      resource: `${origin}/signed-in`,
      authorization_servers: [issuer],
    },
    '/.well-known/oauth-authorization-server': origin === issuer && {
      issuer,
      ...Object.fromEntries(endpoints),
      response_types_supported: ['code'],
      code_challenge_methods_supported: ['S256'],
    },
    '/registration': { client_id: 'benchmark', redirect_uris: ['http://localhost/oauth/callback'] },
    '/token': {
      access_token: `until-${Date.now() + tokenSeconds * 1000}`,
      refresh_token: 'benchmark-refresh',
      token_type: request.headers.dpop ? 'DPoP' : 'Bearer',
      expires_in: tokenSeconds,
    },
  };
  if (!documents[pathname]) return response.writeHead(404).end();
  response.writeHead(200, JSON_TYPE).end(JSON.stringify(documents[pathname]));
}

/** Where a browser is sent once its user has agreed to the authorization request with this query. */
export const callbackFor = (query) => `${query.get('redirect_uri')}?code=c&state=${query.get('state')}`;

function respond(request, response, body, settings) {
  const { method, url: path, headers } = request;
  if (headers.origin) {
    for (const name of ['allow-origin', 'allow-headers', 'allow-methods', 'expose-headers'])
      response.setHeader(`access-control-${name}`, '*');
    if (method === 'OPTIONS') return response.writeHead(204, { 'access-control-max-age': 600 }).end();
  }
  if (!/^\/(handshake|modern|sse|streamed|signed-in|moved)/.test(path)) return authorize(request, response, settings);
  if (path === '/moved') return response.writeHead(307, { location: '/moved/' }).end();
  if (path === '/signed-in' && !(Number(headers.authorization?.split('until-')[1]) > Date.now())) {
    const metadata = `${originOf(request)}/.well-known/oauth-protected-resource/signed-in`;
    return response.writeHead(401, { 'www-authenticate': `Bearer resource_metadata="${metadata}"` }).end();
  }
  if (path === '/sse' && method === 'GET')
    return response.writeHead(200, EVENTS).write(`event: endpoint\ndata: /sse/${sseStreams.push(response) - 1}\n\n`);
  if (method === 'GET' && settings.isHosted && headers['mcp-session-id'])
    return response.writeHead(200, EVENTS).write(': open\n\n');
  if (method !== 'POST' || path === '/sse') return response.writeHead(405).end();
  return answer(JSON.parse(body), request, response, settings);
}

/**
 * A request listener. A server that `isHosted` compresses and keeps a listening stream. `issuer` and
 * `tokenSeconds` are read afresh for each request.
 */
export function responder(settings = {}) {
  return (request, response) => {
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk)).on('error', () => {});
    request.on('end', () => request.aborted || respond(request, response, Buffer.concat(chunks), settings));
  };
}
