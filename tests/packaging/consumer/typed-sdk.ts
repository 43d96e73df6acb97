import { Client as Client2 } from '@modelcontextprotocol/client';
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js';
import { createTransport } from 'mcp-gangway';

const [url, info] = ['http://127.0.0.1/mcp', { name: 'typed', version: '1.0.0' }];
await new Client1(info).connect(createTransport({ url }));
await new Client2(info).connect(createTransport({ url }));
