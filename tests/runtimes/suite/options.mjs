import { createBridge, GangwayError } from 'mcp-gangway';
import { call, handshakeError, ok, openSession, rejection, request, same, textOf } from './tools.mjs';

const WRONG = [
  ['url', { url: undefined }],
  ['url', { url: 'example.com/mcp' }],
  ['url', { url: 'http://example.com/mcp' }],
  ['header', { header: {} }],
  ['headers', { headers: 'X-A: 1', token: 'hunter2' }],
  ['headers', { headers: ['X-A: 1'] }],
  ['headers', { headers: { Authorization: undefined } }],
  ['headers', { headers: { 'X-A': 'hunter2\nX-B: 2' } }],
  ['token', { token: ' ' }],
  ['token', { token: 42 }],
  ['token', { token: 'hunter2', headers: { authorization: 'Basic hunter2' } }],
  ['token', { token: 'hunter2', getHeaders() {} }],
  ['onevent', { onevent() {} }],
  ['onEvent', { onEvent: true }],
  ['fetch', { fetch: {} }],
  ['signal', { signal: {} }],
  ['store', { oauth: true, store: { get() {} } }],
  ['transport', { transport: 'websocket' }],
  ['maxCalls', { maxCalls: '4' }],
  ['maxCalls', { maxCalls: 4n }],
  ['maxMessageSize', { maxMessageSize: Infinity }],
  ['headersTimeoutMs', { headersTimeoutMs: -1 }],
  ['tools', { tools: 'echo' }],
  ['oauth', { oauth: 'hunter2' }],
  ['oauth.scopes', { oauth: { scopes: 'a' } }],
  ['oauth.scope', { oauth: { scope() {} } }],
  ['oauth.successUrl', { oauth: { successUrl: 'example.com/?key=hunter2' } }],
  ['oauth.grant', { oauth: { grant: 'hunter2' } }],
  ['oauth.userAgent', { oauth: { userAgent: {} } }],
];

export default {
  async 'a wrong option is refused by name'() {
    const fetch = () => Promise.reject(new Error('Nothing may be sent'));
    for (const [name, options] of WRONG) {
      const error = await rejection(createBridge({ url: 'http://127.0.0.1/mcp', fetch, ...options }));
      ok(error instanceof GangwayError, `${name} gave ${error}`);
      same([error.code, /`(.*?)`/.exec(error.message)?.[1]], ['invalid_option', name]);
      same(error.option, name);
      ok(!error.message.includes('hunter2'), `A value was shown: ${error.message}`);
    }
  },

  async "a wrong option is refused in the host's own words"() {
    for (const [option, options] of WRONG) {
      const optionNames = { [option]: 'that setting' };
      const error = await rejection(createBridge({ url: 'http://127.0.0.1/mcp', optionNames, ...options }));
      ok(error.message.startsWith('Invalid that setting: ') && !error.message.includes('`'), error.message);
      same(error.option, option);
    }
  },

  async 'headers are taken in each of their forms'({ stage }) {
    const pairs = [['X-Team', 'blue']];
    const forms = [pairs, new Headers(pairs), Object.fromEntries(pairs)];
    for (const options of forms.flatMap((headers) => [{ headers }, { getHeaders: () => headers }])) {
      const url = await stage.open();
      await (await openSession({ url: new URL(url), ...options })).close();
      same([...new Set((await stage.seen(url)).exchanges.map(({ headers }) => headers['x-team']))], ['blue']);
    }
  },

  async "the runtime's own fetch can be passed in"({ stage }) {
    const url = await stage.open();
    const client = await openSession({ url, fetch });
    same(textOf(await client.call('say', { text: 'é' })), 'é');
    same(textOf(await client.call('zipped')).length, 1e6);
    await client.close();
    await stage.released(url);
  },

  async 'a replaced fetch needs no network'() {
    const urls = new Set();
    async function answer(url, init) {
      urls.add(url);
      if (init.method !== 'POST') return new Response(null, { status: 405 });
      const { id, method } = await new Request(url, init).json();
      if (id === undefined) return new Response(null, { status: 202 });
      if (method === 'tools/call') throw new Error('the cable is out');
      return Response.json({ jsonrpc: '2.0', id, result: { protocolVersion: '2025-11-25', capabilities: {} } });
    }
    const client = await openSession({ url: 'https://server.invalid/mcp', fetch: answer });
    const { error } = await client.call('echo');
    ok(error.message.includes('the cable is out') || error.data.code === 'cors', error.message);
    await client.close();
    same([...urls], ['https://server.invalid/mcp']);
  },

  async 'the tool policy hides and refuses'({ stage }) {
    const url = await stage.open();
    const client = await openSession({ url, tools: ['s*', 'echo'], ignoreTools: ['SLOW'] });
    const { tools } = (await client.ask(request('list', 'tools/list'))).result;
    same(
      tools.map(({ name }) => name),
      ['echo', 'say'],
    );
    same((await client.call('slow')).error.data.code, 'tool_hidden');
    await client.close();
    same(
      (await stage.seen(url)).exchanges.filter(({ tool }) => tool),
      [],
    );
  },

  async 'a handshake client reaches a stateless server, unless `protocol` forbids it'({ stage }) {
    const url = await stage.open('modern');
    const client = await openSession({ url, protocol: 'auto' });
    ok((await client.call('echo')).result, 'The call failed');
    await client.close();
    same((await stage.running(url, 'echo')).headers['mcp-protocol-version'], '2026-07-28');
    same((await handshakeError({ url, protocol: 'legacy' }))?.code, -32022);
  },

  async 'the limits on calls and on time hold'({ stage }) {
    const url = await stage.open();
    const client = await openSession({ url, maxCalls: 1 });
    await client.send(call('first', 'hang'));
    same((await client.call('echo')).error.data.code, 'too_many_calls');
    await client.reader.cancel();
    const silence = () => new Promise(() => {});
    same((await handshakeError({ url, fetch: silence, headersTimeoutMs: 50 })).data.code, 'timeout');
  },

  async 'a refused connection has a stable code'({ stage, host }) {
    const url = await stage.open('down');
    const errors = await Promise.all([handshakeError({ url }), handshakeError({ url, fetch })]);
    same(
      errors.map(({ data }) => data.code),
      [host.refusedCode, host.refusedCode],
    );
  },

  async 'the runtime does not repeat a call whose kept connection broke'({ stage, host, skip }) {
    if (host.obeysCors) return skip('a browser does');
    const client = await openSession({ url: await stage.open() });
    await client.call('say', { text: 'warm' });
    same((await client.call('dropsOnce')).error?.data.code, 'connection_lost');
    return client.close();
  },

  async 'other failures have stable codes'({ stage }) {
    const url = await stage.open();
    same((await handshakeError({ url: `${url}/wrong` })).data, { code: 'http_status', status: 404 });
    const client = await openSession({ url });
    same((await client.call('reset')).error.data.code, 'connection_lost');
    same((await client.call('moved')).error.data.code, 'redirect');
    await client.writer.write('not JSON\n');
    same((await client.next()).error.code, -32700);
    await client.close();
  },

  async 'a listener that throws does not stop the bridge'({ stage }) {
    const { error } = console;
    const reported = [];
    console.error = (thrown) => reported.push(thrown.message);
    try {
      const onEvent = () => ok(false, 'a faulty listener');
      await (await openSession({ url: await stage.open(), onEvent })).close();
    } finally {
      console.error = error;
    }
    same([...new Set(reported)], ['a faulty listener']);
  },
};
