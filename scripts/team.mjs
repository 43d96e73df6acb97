// What examples/team needs around it, on loopback and in this process: an OpenID provider and three example servers.
import { randomBytes } from 'node:crypto';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { createApp } from '../examples/server/app.mjs';
import { serve } from '../tests/support/basics.mjs';
import { SCOPES, startCompany } from '../tests/support/oidc.mjs';
import { at } from './tools.mjs';

const { getRequestListener } = createRequire(at('examples', 'package.json'))('@hono/node-server');

/** Any name signs in. Those that begin with "captain" are officers. */
const claimsOf = (name) => ({
  email: `${name}@example.com`,
  email_verified: true,
  groups: name.startsWith('captain') ? ['officers'] : [],
});

/** Resolves to the gateway's variables. `scope.after` is given what stops each server. */
export async function startSurroundings(scope, gatewayOrigin) {
  const { issuer, jwksUrl, login } = await startCompany(scope, gatewayOrigin, claimsOf, { isOpen: true });
  async function startServer(isPersonal) {
    const { server, origin } = await serve(scope, createServer());
    const oauth = isPersonal ? { issuer, jwksUrl, audience: `${origin}/mcp`, scopes: SCOPES } : undefined;
    server.on('request', getRequestListener(createApp({ oauth }).fetch));
    return `${origin}/mcp`;
  }
  return {
    ISSUER: issuer,
    CLIENT_ID: login.clientId,
    CLIENT_SECRET: login.clientSecret,
    DOMAIN: 'example.com',
    LOGIN_KEY: randomBytes(32).toString('base64url'),
    NORTH_URL: await startServer(true),
    SOUTH_URL: await startServer(true),
    OPEN_URL: await startServer(false),
  };
}
