// A proxy as one would write it on the official SDK. Its client discovers the server for each call,
// unless the request has a `spare-discovery` header.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { Server, createMcpHandler } from '@modelcontextprotocol/server';

const INFO = { name: 'proxy', version: '1.0.0' };
const capabilities = { tools: {} };
const prior = { kind: 'modern', discover: { supportedVersions: ['2026-07-28'], capabilities } };
const handlers = new Map();

function proxy(url, options) {
  const server = new Server(INFO, { capabilities });
  for (const method of ['tools/list', 'tools/call']) {
    server.setRequestHandler(method, async ({ params }) => {
      const client = new Client(INFO, { versionNegotiation: { mode: { pin: '2026-07-28' } } });
      await client.connect(new StreamableHTTPClientTransport(url), options);
      return client.request({ method, params }).finally(() => client.close());
    });
  }
  return server;
}

export default {
  fetch(request, env) {
    const isSpared = request.headers.has('spare-discovery');
    const server = () => proxy(new URL(env.UPSTREAM_URL), isSpared ? { prior } : {});
    if (!handlers.has(isSpared)) handlers.set(isSpared, createMcpHandler(server));
    return handlers.get(isSpared).fetch(request);
  },
};
