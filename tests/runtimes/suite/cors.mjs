import { handshakeError, ok, openSession, same } from './tools.mjs';

const cases = {
  async 'a server that does not allow the origin is explained'({ stage }) {
    const { data, message } = await handshakeError({ url: await stage.open('withoutCors') });
    same(data.code, 'cors');
    ok(message.includes('CORS') && message.includes(location.origin), message);
  },

  async 'a server that does not expose the session id is explained'({ stage }) {
    const client = await openSession({ url: await stage.open('hidingSession') });
    const { data, message } = (await client.call('echo')).error;
    same(data.code, 'cors');
    ok(/Mcp-Session-Id.*Access-Control-Expose-Headers/.test(message), message);
    await client.close();
  },

  async 'a preflight sees only the headers that MCP needs'({ stage }) {
    const url = await stage.open();
    const client = await openSession({ url });
    await client.call('echo');
    await client.close();
    const asked = (await stage.seen(url)).preflights.map(({ headers }) => headers['access-control-request-headers']);
    same(asked[0], 'content-type');
    same([...new Set(asked.join().split(','))].toSorted(), ['content-type', 'mcp-protocol-version', 'mcp-session-id']);
  },
};

export default Object.fromEntries(
  Object.entries(cases).map(([name, run]) => [
    name,
    (context) => (context.host.obeysCors ? run(context) : context.skip('it has no CORS')),
  ]),
);
