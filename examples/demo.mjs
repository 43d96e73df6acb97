// `npm start`: the official SDK's stdio client talks to a protected HTTP server through the bridge.
import { createInterface } from 'node:readline';
import { styleText } from 'node:util';
import { at, install } from '../scripts/tools.mjs';

install('examples');
const { Client } = await import('@modelcontextprotocol/client');
const { StdioClientTransport } = await import('@modelcontextprotocol/client/stdio');

const paint = (style, text) => (process.stdout.hasColors?.() ? styleText(style, text) : text);
const sent = (method, detail = '') => console.log(`\n${paint('cyan', `→ ${method}`)} ${detail}`.trimEnd());
const received = (text) => console.log(`${paint('green', '←')} ${text}`);

const words = ['run', '--subject', 'demo', '--scope', 'harbour', '--', 'node', 'examples/server.mjs'];
console.log(paint('bold', `$ mcp-gangway ${words.join(' ')}`));
console.log('The bridge boots a server that demands a token, mints one, and relays stdio to it.');

const args = [at('pkg', 'cli.cjs'), ...words];
const transport = new StdioClientTransport({ command: process.execPath, args, cwd: at(), stderr: 'pipe' });
createInterface(transport.stderr).on('line', (line) => console.error(paint('dim', `  ${line}`)));

const client = new Client({ name: 'demo', version: '1.0.0' }, { capabilities: { elicitation: {} } });
client.setRequestHandler('elicitation/create', ({ params }) => {
  const content = { vessel: 'Petrel', nights: 3 };
  received(`elicitation/create: ${params.message}`);
  console.log(`${paint('cyan', '→')} ${JSON.stringify(content)}`);
  return { action: 'accept', content };
});

async function call(name, input) {
  sent('tools/call', `${name} ${JSON.stringify(input)}`);
  const onprogress = ({ progress, total, message }) => received(`progress ${progress}/${total}: ${message}`);
  const { content, isError } = await client.callTool({ name, arguments: input }, { onprogress });
  if (isError) throw new Error(content[0].text);
  received(content[0].text);
}

try {
  sent('initialize');
  await client.connect(transport);
  const { name, version } = client.getServerVersion();
  received(`${name} ${version}`);
  sent('tools/list');
  received((await client.listTools()).tools.map((tool) => tool.name).join(', '));
  await call('whoami', {});
  await call('load_cargo', { crates: 3, delay_ms: 150 });
  await call('quote_berth', {});
} finally {
  await client.close();
}
console.log(`\nNext: ${paint('bold', 'npm run www')} serves a page for trying this server, or your own.`);
