// The kinds of server that the suite asks for. Each is a `Loopback`, so that its exchanges can be looked at.
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { createLocalJWKSet, jwtVerify } from 'jose';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { z } from 'zod';
import { Authority } from '../acceptance/faults/lib/authority.mjs';
import { Guard } from '../acceptance/faults/lib/guard.mjs';
import { Loopback } from '../acceptance/faults/lib/loopback.mjs';
import { ModernServer } from '../acceptance/faults/lib/modern-server.mjs';
import { Server } from '../acceptance/faults/lib/server.mjs';

const text = (value) => ({ content: [{ type: 'text', text: value }] });

/** Answers preflights and allows every origin. `screen` may then claim an exchange, as `intercept` does. */
export function withCors(server, { exposed = 'Mcp-Session-Id, WWW-Authenticate', screen = () => false } = {}) {
  server.intercept = (x) => {
    x.res.setHeader('access-control-allow-origin', '*').setHeader('access-control-expose-headers', exposed);
    if (x.verb !== 'OPTIONS') return screen(x);
    const asked = x.headers['access-control-request-headers'] ?? '';
    x.send(204, '', { 'access-control-allow-methods': 'GET, POST, DELETE', 'access-control-allow-headers': asked });
    return true;
  };
  return server;
}

function scripted(cors) {
  const server = withCors(new Server(), cors);
  let drops = 0;
  server.tools = {
    dropsOnce: (x) => (drops++ === 0 ? x.socket.destroy() : x.json(x.answer(text('ran twice')))),
    say: (x) => x.json(x.answer(text(x.params.arguments.text))),
    slow: (x) => sleep(200).then(() => x.json(x.answer(text('late')))),
    hang() {},
    reset: (x) =>
      x
        .stream()
        .write(': hello\n\n')
        .then(() => x.socket.destroy()),
    zipped: (x) => x.json(gzipSync(x.answer(text('z'.repeat(1e6)))), 200, { 'content-encoding': 'gzip' }),
    moved: (x) => x.send(302, '', { location: '/elsewhere' }),
    async flood(x) {
      // Chromium reads ahead without limit unless it may not store the response.
      x.stream({ 'cache-control': 'no-store' });
      const event = { method: 'notifications/message', params: { data: 'x'.repeat(64 * 1024) } };
      for (x.sent = 0; x.sent < x.params.arguments.count && !x.closed; x.sent++) await x.event(event);
      await x.event(x.answer(text('done')));
      x.end();
    },
  };
  return server;
}

/** `accepts` judges the bearer token. */
const guarded = (accepts) =>
  scripted({
    async screen(x) {
      if (await accepts(x.headers.authorization?.replace('Bearer ', ''))) return false;
      x.send(401, '', { 'www-authenticate': 'Bearer error="invalid_token"' });
      return true;
    },
  });

function officialServer() {
  const server = new McpServer({ name: 'official', version: '1.0.0' });
  server.registerTool('add', { inputSchema: z.object({ a: z.number(), b: z.number() }) }, async ({ a, b }, context) => {
    const progressToken = context.mcpReq._meta?.progressToken;
    if (progressToken !== undefined)
      await context.mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress: 1 } });
    return text(String(a + b));
  });
  return server;
}

/** The official SDK's server, in both protocol eras. */
class Official extends Loopback {
  #handler = createMcpHandler(officialServer);

  async handle(x) {
    const request = new Request(x.url, { method: x.verb, headers: x.headers, body: x.text || null });
    const response = await this.#handler.fetch(request);
    x.res.writeHead(response.status, Object.fromEntries(response.headers));
    for await (const chunk of response.body ?? []) await x.write(chunk);
    x.end();
  }
}

export const KINDS = {
  scripted: () => scripted().start(),
  official: () => withCors(new Official()).start(),
  modern: () => withCors(new ModernServer()).start(),
  withoutCors: () => new Server().start(),
  hidingSession: () => scripted({ exposed: 'WWW-Authenticate' }).start(),
  token: ({ token }) => guarded((shown) => shown === token).start(),
  jwt: ({ jwks, issuer, audience }) =>
    guarded((shown) => jwtVerify(shown, createLocalJWKSet(jwks), { issuer, audience }).catch(() => false)).start(),
  async oauth() {
    const [server, authority] = await Promise.all([scripted().start(), withCors(new Authority()).start()]);
    authority.resource = server.url;
    return Object.assign(server, { authority, guard: new Guard(server, authority) });
  },
  async down() {
    const server = await new Server().start();
    await server.stop();
    return server;
  },
};
