// Six servers as people have them, and what a client must be able to do with them through one entry.
import assert from 'node:assert/strict';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { freePort, serve } from '../support/basics.mjs';
import { startEverything, useEverything } from '../support/everything.mjs';
import { startOidc } from '../support/oidc.mjs';
import { behind, exercise, startServer } from '../support/sdk.mjs';

const METADATA = '/.well-known/oauth-protected-resource/mcp';
export const MACHINE = { client_id: 'machine', client_secret: 'the-secret-of-the-machine' };

/** SDK 1.x on HTTP+SSE, with one tool. */
async function startSseServer(t) {
  const transports = new Map();
  const { origin } = await serve(t, async (request, response) => {
    const url = new URL(request.url, origin);
    if (request.method === 'GET') {
      const [server, transport] = [
        new McpServer({ name: 'old', version: '1' }),
        new SSEServerTransport('/post', response),
      ];
      server.registerTool('greet', {}, () => ({ content: [{ type: 'text', text: 'hello from 2024' }] }));
      transports.set(transport.sessionId, transport);
      return server.connect(transport);
    }
    const transport = transports.get(url.searchParams.get('sessionId'));
    return transport ? transport.handlePostMessage(request, response) : response.writeHead(405).end();
  });
  return { url: `${origin}/sse` };
}

/** An SDK server that takes only the provider's tokens. `subjects` gains the `sub` of each. */
export async function startProtected(t, oidc, era = 'handshake') {
  const subjects = new Set();
  async function guard(request, response) {
    if (request.url === METADATA) {
      const metadata = { resource: server.url, authorization_servers: [oidc.issuer], scopes_supported: ['notes:read'] };
      return response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(metadata));
    }
    const claims = await oidc.verify(request.headers.authorization?.split(' ')[1], server.url).catch(() => {});
    if (claims) return void subjects.add(claims.sub);
    return response
      .writeHead(401, { 'www-authenticate': `Bearer resource_metadata="${server.origin}${METADATA}"` })
      .end();
  }
  const server = await startServer(t, era, { guard });
  return Object.assign(server, { subjects });
}

/** `servers` are the options for each, as the library and a configuration file take them. */
export async function startScene(t) {
  const machine = { ...MACHINE, grant_types: ['client_credentials'], redirect_uris: [], response_types: [] };
  const oidc = await startOidc(t, { clients: [machine] });
  const credentialsSeen = [];
  const [everything, modern, sse, notes, hung] = await Promise.all([
    startEverything(t, 'streamableHttp'),
    startServer(t, 'modern', { guard: (request) => void credentialsSeen.push(request.headers.authorization) }),
    startSseServer(t),
    startProtected(t, oidc),
    serve(t, () => {}),
  ]);
  const servers = {
    everything: { url: `http://127.0.0.1:${everything.port}/mcp` },
    modern: { url: modern.url, headers: { Authorization: 'Bearer only-for-modern' } },
    sse: { url: sse.url },
    notes: { url: notes.url, oauth: { grant: 'client-credentials', client: MACHINE } },
    hung: { url: `${hung.origin}/mcp` },
    dead: { url: `http://127.0.0.1:${await freePort()}/mcp` },
  };
  return { servers, oidc, modern, notes, credentialsSeen };
}

/** Runs as subtests of `t`. */
export async function useAll(t, peer, { modern, notes, credentialsSeen }) {
  await t.test('the list has the tools of the four that answer', async () => {
    const { tools, nextCursor } = await peer.client.listTools();
    assert.deepEqual(
      [...new Set(tools.map(({ name }) => name.split('_')[0]))],
      ['everything', 'modern', 'sse', 'notes'],
    );
    assert.equal(nextCursor, undefined);
  });
  await t.test('server-everything', () => useEverything(peer, 'everything_'));
  await t.test('the HTTP+SSE server', async () => assert.equal(await peer.text('sse_greet'), 'hello from 2024'));
  const calls = ['progress', 'cancellation', 'elicitation', 'sampling', 'roots'];
  await t.test('the modern server', (t) => exercise(t, behind('modern_', peer), modern, calls));
  await t.test('the protected server', (t) => exercise(t, behind('notes_', peer), notes, calls));
  await t.test('a call to the hung or the dead one says what is wrong', async () => {
    await assert.rejects(peer.call('hung_echo'), /"hung".*not answered/);
    await assert.rejects(peer.call('dead_echo'), /"dead".*(refused|could not|failed)/i);
  });
  await t.test('a resource that two servers claim is reported', () =>
    assert.rejects(peer.client.readResource({ uri: 'test://note' }), /"modern" and "notes"/),
  );
  await t.test('each server saw its own credential alone', () => {
    assert.deepEqual([...new Set(credentialsSeen)], ['Bearer only-for-modern']);
    assert.deepEqual([...notes.subjects], ['machine']);
  });
}
