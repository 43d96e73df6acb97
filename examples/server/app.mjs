// The example server's HTTP side: who may call it, and which protocol era a request belongs to.
import {
  createMcpHandler,
  getOAuthProtectedResourceMetadataUrl,
  hostHeaderValidationResponse,
  isLegacyRequest,
  localhostAllowedHostnames,
  OAuthError,
  OAuthErrorCode,
  requireBearerAuth,
  WebStandardStreamableHTTPServerTransport,
} from '@modelcontextprotocol/server';
import { Hono } from 'hono';
import { cors } from 'hono/cors';
import { createRemoteJWKSet, jwtVerify } from 'jose';
import { createHarbour } from './harbour.mjs';

/** Resolves a request to its caller, or to the response that refuses it. */
function tokenGate({ issuer, jwksUrl, audience }) {
  const keys = createRemoteJWKSet(new URL(jwksUrl));
  async function verifyAccessToken(token) {
    const rules = { issuer, audience, algorithms: ['RS256'], requiredClaims: ['exp', 'sub'] };
    const { payload } = await jwtVerify(token, keys, rules).catch((error) => {
      throw new OAuthError(OAuthErrorCode.InvalidToken, `The token was refused (${error.code})`);
    });
    const scopes = payload.scope ? payload.scope.split(' ') : [];
    return { token, clientId: payload.client_id, scopes, expiresAt: payload.exp, extra: { subject: payload.sub } };
  }
  return (request) => {
    const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(new URL('/mcp', request.url));
    return requireBearerAuth({ verifier: { verifyAccessToken }, resourceMetadataUrl })(request);
  };
}

/** Before 2026-07-28, a server needs a session to ask its client a question or to hear a cancellation. */
function sessionHandler(createServer) {
  const sessions = new Map();
  return async (request, { authInfo }) => {
    const keyOf = (id) => JSON.stringify([authInfo?.extra.subject, id]);
    const id = request.headers.get('mcp-session-id');
    if (id) return sessions.get(keyOf(id))?.handleRequest(request, { authInfo }) ?? new Response(null, { status: 404 });
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (opened) => void sessions.set(keyOf(opened), transport),
      onsessionclosed: (closed) => void sessions.delete(keyOf(closed)),
    });
    await createServer().connect(transport);
    return transport.handleRequest(request, { authInfo });
  };
}

/** `oauth` is `{ issuer, jwksUrl, audience, scopes? }`. `pageOrigin` is the one web page that may call. */
export function createApp({ oauth, pageOrigin } = {}) {
  const logbook = [];
  const createServer = () => createHarbour(logbook);
  const modern = createMcpHandler(createServer, { legacy: 'reject' }).fetch;
  const legacy = sessionHandler(createServer);
  const identify = oauth && tokenGate(oauth);

  const app = new Hono();
  app.use(async (c, next) => {
    const origin = c.req.header('origin');
    if (origin && origin !== pageOrigin) return c.text('This origin may not call the server.', 403);
    return hostHeaderValidationResponse(c.req.raw, localhostAllowedHostnames()) ?? next();
  });
  if (pageOrigin) {
    app.use(cors({ origin: pageOrigin, exposeHeaders: ['Mcp-Session-Id', 'WWW-Authenticate'], maxAge: 600 }));
  }
  if (oauth) {
    app.get('/.well-known/oauth-protected-resource/mcp', (c) =>
      c.json({ resource: oauth.audience, authorization_servers: [oauth.issuer], scopes_supported: oauth.scopes }),
    );
  }
  app.all('/mcp', async ({ req: { raw: request } }) => {
    const authInfo = await identify?.(request);
    if (authInfo instanceof Response) return authInfo;
    return ((await isLegacyRequest(request)) ? legacy : modern)(request, { authInfo });
  });
  return app;
}
