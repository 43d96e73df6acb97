// The official SDKs' clients and servers of both eras, and a round of everything that they can do together.
import assert from 'node:assert/strict';
import * as modern from '@modelcontextprotocol/client';
import { StdioClientTransport as ModernStdio } from '@modelcontextprotocol/client/stdio';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import * as types from '@modelcontextprotocol/sdk/types.js';
import { createSandbox } from '../acceptance/faults/lib/sandbox.mjs';
import { CLI, until } from './basics.mjs';
import { RESOURCE, TOOL_NAMES, startHandshakeServer, startModernServer } from './sdk-servers.mjs';

export { RESOURCE, TOOL_NAMES };
export const ERAS = ['handshake', 'modern'];

/** Resolves to `{ url, calls, received, changeTools(), updateResource() }`. */
export const startServer = (t, era, options) =>
  (era === 'modern' ? startModernServer : startHandshakeServer)(t, options);

const INFO = { name: 'sdk-client', version: '1.0.0' };
const capabilities = { elicitation: {}, sampling: {}, roots: {} };
const REPLIES = [
  [types.ElicitRequestSchema, { action: 'accept', content: { colour: 'teal' } }],
  [types.CreateMessageRequestSchema, { role: 'assistant', model: 'none', content: { type: 'text', text: 'gangway' } }],
  [types.ListRootsRequestSchema, { roots: [{ uri: 'file:///project' }] }],
];

/** Where the SDKs differ. */
const DIALECTS = {
  handshake: {
    Stdio: StdioClientTransport,
    Http: StreamableHTTPClientTransport,
    create: (declared) => new Client(INFO, { capabilities: declared }),
    key: (schema) => schema,
    call: (client, params, options) => client.callTool(params, undefined, options),
    async subscribe(client, uri) {
      await client.subscribeResource({ uri });
      return () => client.unsubscribeResource({ uri });
    },
  },
  modern: {
    Stdio: ModernStdio,
    Http: modern.StreamableHTTPClientTransport,
    create: (declared) =>
      new modern.Client(INFO, { capabilities: declared, versionNegotiation: { mode: { pin: '2026-07-28' } } }),
    key: (schema) => schema.shape.method.value,
    call: (client, params, options) => client.callTool(params, options),
    async subscribe(client, uri) {
      const subscription = await client.listen({ toolsListChanged: true, resourceSubscriptions: [uri] });
      return () => subscription.close();
    },
  },
};

/** With these options a modern client skips `server/discover`, as one does that has met the server before. */
export const WITHOUT_DISCOVERY = {
  prior: {
    kind: 'modern',
    discover: { supportedVersions: ['2026-07-28'], capabilities: { tools: {}, resources: { subscribe: true } } },
  },
};

/** Connects over any transport. `sent` and `received` hold the messages that follow the opening. `openUrl` answers URL elicitations. */
export async function connect(t, era, transport, { openUrl, ...connectOptions } = {}) {
  const dialect = DIALECTS[era];
  const client = dialect.create(openUrl ? { ...capabilities, elicitation: { url: {} } } : capabilities);
  const peer = {
    era,
    client,
    transport,
    sent: [],
    received: [],
    call: (name, input = {}, options = {}) => dialect.call(client, { name, arguments: input }, options),
    text: async (...call) => (await peer.call(...call)).content[0].text,
    subscribe: (uri) => dialect.subscribe(client, uri),
    heard: (method) => peer.received.filter((message) => message.method === method),
  };
  for (const [schema, reply] of REPLIES) client.setRequestHandler(dialect.key(schema), () => reply);
  if (openUrl) client.setRequestHandler(dialect.key(types.ElicitRequestSchema), ({ params }) => openUrl(params));
  t.after(() => client.close());
  await client.connect(transport, connectOptions);
  const [send, receive] = [transport.send.bind(transport), transport.onmessage];
  transport.send = (message, options) => (peer.sent.push(message), send(message, options));
  transport.onmessage = (message, extra) => (peer.received.push(structuredClone(message)), receive(message, extra));
  return peer;
}

/** Through the built command, in a scratch home. `args` starts with the URL. */
export function connectStdio(t, era, args, { sandbox = createSandbox(), ...connectOptions } = {}) {
  const { env, remove } = sandbox;
  const transport = new DIALECTS[era].Stdio({ command: process.execPath, args: [CLI, ...args], env, stderr: 'ignore' });
  return connect(t, era, transport, connectOptions).finally(() => t.after(remove));
}

export const connectHttp = (t, era, url, { headers, ...connectOptions } = {}) =>
  connect(t, era, new DIALECTS[era].Http(new URL(url), { requestInit: { headers } }), connectOptions);

/** Each takes a connected client and the server behind it. */
export const CHECKS = {
  async tools(peer) {
    const { tools } = await peer.client.listTools();
    assert.deepEqual(
      tools.map(({ name }) => name).filter((name) => name.startsWith(peer.prefix ?? '')),
      TOOL_NAMES.map((name) => (peer.prefix ?? '') + name),
    );
    assert.equal(await peer.text('echo', { text: 'héllo\n天気' }), 'héllo\n天気');
    assert.equal((await peer.client.readResource({ uri: RESOURCE })).contents[0].text, 'a note');
  },

  async progress(peer) {
    peer.received.length = 0;
    assert.equal(await peer.text('progress', {}, { onprogress() {} }), 'done');
    // The SDKs skip the callback for progress that is read together with its answer, so look at the wire.
    const { progressToken } = peer.sent.findLast(({ params }) => params?.name?.endsWith('progress')).params._meta;
    assert.deepEqual(
      peer.heard('notifications/progress').map(({ params }) => [params.progressToken, params.progress]),
      [1, 2, 3].map((step) => [progressToken, step]),
    );
  },

  async cancellation(peer, server) {
    const { waits, cancellations } = server;
    const controller = new AbortController();
    const rejected = assert.rejects(peer.call('wait', {}, { signal: controller.signal }));
    await until(() => server.waits > waits, 'the call to start');
    controller.abort();
    await rejected;
    await until(() => server.cancellations > cancellations, 'the server to see the cancellation');
  },

  elicitation: async (peer) => assert.equal(await peer.text('elicit'), 'accept teal'),
  sampling: async (peer) => assert.equal(await peer.text('sample'), 'gangway'),
  roots: async (peer) => assert.equal(await peer.text('roots'), 'file:///project'),

  async subscriptions(peer, server) {
    const end = await peer.subscribe(RESOURCE);
    // Nothing tells a client when a session's GET stream has opened, so the server repeats itself.
    const hear = (method, announce) => until(async () => (await announce(), peer.heard(method)[0]), method);
    assert.equal((await hear('notifications/resources/updated', server.updateResource)).params.uri, RESOURCE);
    await hear('notifications/tools/list_changed', server.changeTools);
    await end();
  },
};

/** The peer as the checks need it for one of several servers. */
export const behind = (prefix, peer) => ({
  ...peer,
  prefix,
  call: (name, ...rest) => peer.call(prefix + name, ...rest),
  text: (name, ...rest) => peer.text(prefix + name, ...rest),
});

/** Runs the checks as subtests of `t`. */
export async function exercise(t, peer, server, names = Object.keys(CHECKS)) {
  for (const name of names) await t.test(name, () => CHECKS[name](peer, server));
}
