// Failures that would repeat for ever unless the bridge changes course.
export default {
  // punkpeye/fastmcp#121, modelcontextprotocol/java-sdk#107: after a restart the old session id draws a 500.
  'calls work again when a lost session is reported with 500': async (t) => {
    const { server, client } = await t.connect();
    server.sessions.clear();
    server.intercept = (x) => {
      if (!x.sessionId || server.sessions.has(x.sessionId)) return false;
      x.json('{"error":"Forwarding failed: no valid session ID was given"}', 500);
      return true;
    };
    for (const stream of server.streams) stream.end();
    // A 500 does not prove that a call has not run, so these may fail.
    for (let n = 0; n < 3; n++) {
      await client.answer(client.call());
      await t.sleep(500);
    }
    await client.result(client.call());
  },

  // sickn33/agentic-awesome-skills#1003, hkr04/cpp-mcp#10, Graylog2/graylog2-server#25956: instead of naming its own
  // revision in a result, a server refuses initialize and lists what it supports.
  'a server that refuses a newer revision and names its own is reached in that one': async (t) => {
    const intercept = (x) => {
      const requested = x.params?.protocolVersion;
      if (x.method !== 'initialize' || requested === '2025-06-18') return false;
      x.json(x.failure(-32602, 'Unsupported protocol version', { supported: ['2025-06-18'], requested }));
      return true;
    };
    await t.connect({ versions: ['2025-06-18'], intercept });
  },

  // supabase/mcp#355: the provider has forgotten the client, and says so with a 422 and no OAuth error.
  'a forgotten client that is reported with 422 is registered anew, by the next start at the latest': async (t) => {
    const { server, authority, user, client } = await t.signIn();
    const { sendError } = authority;
    authority.sendError = (x, error) =>
      error === 'invalid_client' ? x.json('{"message":"No such client_id"}', 422) : sendError(x, error);
    authority.clients.clear();
    authority.grants.revoke();
    const call = client.call();
    await t.poll(() => call.answers.length || client.bridge.ended, 10_000);
    await client.quit();
    await t.join({ server, user }, { patience: 12_000 });
  },
};
