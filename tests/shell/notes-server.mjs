// The server of the CI recipe: anyone with a token may list, and only `notes:write` may add a note.
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { createRemoteJWKSet, jwtVerify } from 'jose';
import { z } from 'zod';

const { OAUTH_ISSUER: issuer, OAUTH_AUDIENCE: audience, OAUTH_JWKS_URL, PORT, FLAW } = process.env;
const keys = createRemoteJWKSet(new URL(OAUTH_JWKS_URL));

function notesFor({ sub, scope }) {
  const server = new McpServer({ name: 'notes', version: '1.0.0' });
  const inputSchema = z.object({ text: FLAW === 'schema' ? z.string().optional() : z.string() });
  server.registerTool('add_note', { inputSchema }, ({ text }) => {
    if (FLAW !== 'scope' && !scope.split(' ').includes('notes:write')) throw new Error(`${sub} may only read`);
    return { content: [{ type: 'text', text: `${sub} added ${text}` }] };
  });
  return server;
}

createServer(async (request, response) => {
  const token = request.headers.authorization?.replace('Bearer ', '') ?? '';
  const verified = await jwtVerify(token, keys, { issuer, audience }).catch(() => undefined);
  if (!verified) return response.writeHead(401, { 'www-authenticate': 'Bearer' }).end();
  return toNodeHandler(createMcpHandler(() => notesFor(verified.payload)))(request, response);
}).listen(Number(PORT), '127.0.0.1');
