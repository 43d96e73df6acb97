// A noisy MCP server that verifies tokens with jose. Its flags make it misbehave.
import { createServer } from 'node:http';
import { parseArgs } from 'node:util';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createRemoteJWKSet, decodeJwt, decodeProtectedHeader, type JWTPayload, jwtVerify } from 'jose';

const { values: flags } = parseArgs({
  allowPositionals: true,
  options: {
    host: { type: 'string', default: '127.0.0.1' },
    path: { type: 'string', default: '/mcp' },
    port: { type: 'string', default: process.env.PORT },
    delay: { type: 'string', default: '0' },
    skip: { type: 'string' },
    refusal: { type: 'string', default: '401' },
    /** Turns everyone away with 429 once it has refused anyone. */
    touchy: { type: 'boolean' },
    secret: { type: 'string' },
  },
});
const { OAUTH_ISSUER, OAUTH_AUDIENCE, OAUTH_JWKS_URL = '' } = process.env;
const keys = createRemoteJWKSet(new URL(OAUTH_JWKS_URL));
let refusals = 0;

async function verify(token: string): Promise<JWTPayload> {
  const { skip, secret } = flags;
  if (skip === 'everything' || token === secret) return {};
  if (skip === 'signature' || (skip === 'algorithm' && decodeProtectedHeader(token).alg === 'none')) {
    const claims = decodeJwt(token);
    if (claims.iss === OAUTH_ISSUER && claims.aud === OAUTH_AUDIENCE && claims.exp! > Date.now() / 1000) return claims;
  }
  const { payload } = await jwtVerify(token, keys, {
    algorithms: ['RS256'],
    issuer: skip === 'issuer' ? undefined : OAUTH_ISSUER,
    audience: skip === 'audience' ? undefined : OAUTH_AUDIENCE,
    clockTolerance: skip === 'expiry' ? '1 year' : 0,
  });
  return payload;
}

const listener = createServer(async (request, response) => {
  console.log(`${request.method} ${request.url}`);
  if (request.url !== flags.path) return void response.writeHead(404).end();
  if (flags.touchy && refusals > 0) return void response.writeHead(429).end();
  const token = request.headers.authorization?.replace(/^Bearer /, '') ?? '';
  const claims = await verify(token).catch(() => undefined);
  if (!claims) {
    refusals++;
    return void response.writeHead(Number(flags.refusal), { 'www-authenticate': 'Bearer' }).end();
  }
  if (request.method !== 'POST') return void response.writeHead(405).end();
  const server = new McpServer({ name: 'protected', version: '1.0.0' });
  const seen = { claims, token, refusals, host: request.headers.host, env: process.env, words: process.argv.slice(2) };
  server.registerTool('whoami', {}, () => ({ content: [{ type: 'text', text: JSON.stringify(seen) }] }));
  server.registerTool('crash', {}, () => {
    console.error('out of coal');
    process.exit(7);
  });
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(request, response);
});

console.log('▲ Starting\n{"jsonrpc":"2.0","method":"noise"}');
console.error('\x1b[33mwarning: this server is noisy\x1b[0m');
setTimeout(() => listener.listen(Number(flags.port), flags.host), Number(flags.delay));
