// A server with a handler for each era and for HTTP+SSE. Its argument names the one that checks no token.
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer as OlderServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { createRemoteJWKSet, jwtVerify } from 'jose';

const { OAUTH_ISSUER: issuer, OAUTH_AUDIENCE: audience, OAUTH_JWKS_URL, PORT } = process.env;
const keys = createRemoteJWKSet(new URL(OAUTH_JWKS_URL));
const streams = new Map();

function create(Server) {
  const server = new Server({ name: 'two-eras', version: '1.0.0' });
  server.registerTool('a', {}, () => ({ content: [] }));
  return server;
}
const streamable = toNodeHandler(createMcpHandler(() => create(McpServer)));

function doorOf({ url, headers }) {
  if (url !== '/mcp') return 'sse';
  return headers['mcp-protocol-version'] === '2026-07-28' ? 'modern' : 'handshake';
}

createServer(async (request, response) => {
  const [door, token] = [doorOf(request), request.headers.authorization?.replace('Bearer ', '') ?? ''];
  const mayEnter = door === process.argv[2] || (await jwtVerify(token, keys, { issuer, audience }).catch(() => false));
  if (!mayEnter) return response.writeHead(401, { 'www-authenticate': 'Bearer' }).end();
  if (door !== 'sse') return streamable(request, response);
  if (request.method === 'POST') return streams.get(request.url.split('=')[1]).handlePostMessage(request, response);
  const transport = new SSEServerTransport('/messages', response);
  streams.set(transport.sessionId, transport);
  return create(OlderServer).connect(transport);
}).listen(Number(PORT), '127.0.0.1');
