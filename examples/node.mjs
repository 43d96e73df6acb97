// The official SDK's client on the bridge's transport: `node node.mjs <url>` lists a server's tools.
import { Client } from '@modelcontextprotocol/client';
import { createTransport } from 'mcp-gangway';

const transport = createTransport({
  url: process.argv[2],
  // If the server asks for a sign-in, a browser opens, and the command shares the result.
  oauth: true,
  log: (level, text) => level === 'prompt' && console.error(text),
});

const client = new Client({ name: 'node-example', version: '1.0.0' });
await client.connect(transport);
for (const { name, description = '' } of (await client.listTools()).tools) console.log(name, description);
await client.close();
