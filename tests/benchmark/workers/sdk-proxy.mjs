// A proxy as one would write it on the official SDK, spared even the discovery request.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { Server, createMcpHandler } from '@modelcontextprotocol/server';

const INFO = { name: 'proxy', version: '1.0.0' };
const capabilities = { tools: {} };
const prior = { kind: 'modern', discover: { supportedVersions: ['2026-07-28'], capabilities } };
let handler;

function proxy(url) {
  const server = new Server(INFO, { capabilities });
  for (const method of ['tools/list', 'tools/call']) {
    server.setRequestHandler(method, async ({ params }) => {
      const client = new Client(INFO, { versionNegotiation: { mode: { pin: '2026-07-28' } } });
      await client.connect(new StreamableHTTPClientTransport(url), { prior });
      return client.request({ method, params }).finally(() => client.close());
    });
  }
  return server;
}

export default {
  fetch: (request, env) => (handler ??= createMcpHandler(() => proxy(new URL(env.UPSTREAM_URL)))).fetch(request),
};
