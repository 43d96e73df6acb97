// Whole answers that real servers frame or label against the specification.
export default {
  // modelcontextprotocol/python-sdk#1661, ruby-sdk#323: a server takes a call with 202 and answers on the GET stream.
  // The specification forbids it, but the TypeScript SDK delivers the answer. A 202 that nothing follows must still fail.
  'an answer that follows a 202 on the listening stream reaches the client': async (t) => {
    const { server, client } = await t.connect();
    await t.until(() => server.streams.length, 'no GET stream was opened');
    server.tools.queued = async (x) => {
      x.send(202);
      await t.sleep(200);
      await server.streams.at(-1).event(x.answer());
    };
    await client.result(client.call('queued'));
  },

  // vercel/ai#16865: a hosted server ends its answer with one line break and leaves the stream open.
  'a whole answer whose event lacks the blank line does not hang the call': async (t) => {
    const { client, call } = await t.callScripted((x) => x.stream().write(`data: ${x.answer()}\n`));
    await client.result(call);
  },

  // gensecaihq/Wazuh-MCP-Server#59: a serializer writes every field, so a success also has "error": null.
  'a result with a null error beside it is delivered as a result': async (t) => {
    const { client, call } = await t.callScripted((x) => x.json(x.answer().replace(/}$/, ',"error":null}')));
    await client.result(call);
  },

  // OpenLiberty/open-liberty#33653, DeusData/codebase-memory-mcp#511: a server writes Latin-1 or raw file bytes.
  'one byte that is not UTF-8 in a description does not cost the whole tool list': async (t) => {
    const tools = [{ name: 'echo', description: 'Finds a café nearby', inputSchema: { type: 'object' } }];
    const { server, client } = await t.connect();
    server.intercept = (x) => {
      if (x.method !== 'tools/list') return false;
      const body = Buffer.from(x.answer({ tools }), 'latin1');
      x.send(200, body, { 'content-type': 'application/json;charset=ISO-8859-1' });
      return true;
    };
    // Decoding by the charset and replacing the byte are both fine.
    const listed = await client.result(client.request('tools/list'));
    t.check(/^Finds a caf. nearby$/u.test(listed.tools?.[0]?.description), `the list was ${t.brief(listed)}`);
  },
};
