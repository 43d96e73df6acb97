// An MCP server to try the bridge with, at http://127.0.0.1:$PORT/mcp.
// It is open, unless OAUTH_ISSUER, OAUTH_JWKS_URL and OAUTH_AUDIENCE say whose tokens to accept.
import { serve } from '@hono/node-server';
import { createApp } from './server/app.mjs';

const { PORT = 3000, OAUTH_ISSUER: issuer, OAUTH_JWKS_URL: jwksUrl, OAUTH_AUDIENCE: audience } = process.env;
const oauth = issuer || jwksUrl || audience ? { issuer, jwksUrl, audience } : undefined;
if (oauth && !Object.values(oauth).every(Boolean)) {
  console.error('Set all of OAUTH_ISSUER, OAUTH_JWKS_URL and OAUTH_AUDIENCE, or none of them.');
  process.exit(2);
}

serve({ fetch: createApp({ oauth }).fetch, hostname: '127.0.0.1', port: Number(PORT) }, ({ port }) => {
  console.log(`Harbour is listening on http://127.0.0.1:${port}/mcp (${oauth ? 'token required' : 'open'})`);
});
