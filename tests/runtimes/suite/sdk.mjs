import { Client as Client2 } from '@modelcontextprotocol/client';
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js';
import { createTransport } from 'mcp-gangway';
import { INITIALIZE, rejection, same } from './tools.mjs';

const INFO = { name: 'suite', version: '1.0.0' };
const ADD = { name: 'add', arguments: { a: 2, b: 3 } };
const negotiating = () => new Client2(INFO, { versionNegotiation: { mode: 'auto' } });

/** Returns the protocol version in which the tool was called. */
async function useOfficialServer(stage, client, callTool) {
  const [url, progress] = [await stage.open('official'), []];
  await client.connect(createTransport({ url }));
  same(
    (await client.listTools()).tools.map(({ name }) => name),
    ['add'],
  );
  const { content } = await callTool({ onprogress: (report) => progress.push(report.progress) });
  same([content[0].text, progress], ['5', [1]]);
  await client.close();
  return (await stage.running(url, 'add')).headers['mcp-protocol-version'];
}

export default {
  async 'the Client of SDK 1.x works'({ stage }) {
    const client = new Client1(INFO);
    same(await useOfficialServer(stage, client, (options) => client.callTool(ADD, undefined, options)), '2025-11-25');
  },

  async 'the Client of SDK 2.x works in both protocol eras'({ stage }) {
    const versions = [];
    for (const client of [new Client2(INFO), negotiating()])
      versions.push(await useOfficialServer(stage, client, (options) => client.callTool(ADD, options)));
    same(versions, ['2025-11-25', '2026-07-28']);
  },

  async 'closing a Client fails its calls and ends the session'({ stage }) {
    for (const client of [new Client1(INFO), negotiating()]) {
      const url = await stage.open();
      await client.connect(createTransport({ url }));
      const failure = rejection(client.callTool({ name: 'hang' }));
      await stage.running(url, 'hang');
      await client.close();
      await failure;
      await stage.released(url);
    }
  },

  async 'a Client gets the code of a failure'({ stage }) {
    const url = await stage.open('token', { token: 'right' });
    for (const Client of [Client1, Client2]) {
      same((await rejection(new Client(INFO).connect(createTransport({ url })))).data.code, 'unauthorized');
      same((await rejection(new Client(INFO).connect(createTransport({ url, tool: [] })))).code, 'invalid_option');
    }
  },

  async 'a transport that is closed while it starts stays closed'({ stage }) {
    const transport = createTransport({ url: await stage.open() });
    let closings = 0;
    transport.onclose = () => closings++;
    await Promise.all([transport.start(), transport.close()]);
    same([closings, (await rejection(transport.send(INITIALIZE))).code], [1, 'closed']);
  },
};
