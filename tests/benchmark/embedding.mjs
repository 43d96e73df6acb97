// The sections that time the library.
import { cpSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { createTransport } from '../../pkg/node.js';
import { workerdCommand } from '../../scripts/workerd.mjs';
import { at, finish, freePort, scratch, start, tool, until } from '../support/basics.mjs';
import { launchChromium } from '../support/chromium.mjs';
import { serveFolder } from '../support/site.mjs';
import { projectWithPackage } from '../support/tarball.mjs';
import { againstBase, mapValues, printCells, printTable, startServer } from './bench.mjs';
import { OPENING, SHAPES, timeAll } from './shapes.mjs';

async function inProcess(t, project, url, program, ...flags) {
  const script = `import { measure } from './in-runtime.mjs'; console.log(JSON.stringify(await measure('${url}'))); process.exit();`;
  writeFileSync(join(project, 'main.mjs'), script);
  const { stdout, stderr } = await finish(t, tool(program), [...flags, 'main.mjs'], { cwd: project });
  if (!stdout) throw new Error(stderr);
  return JSON.parse(stdout);
}

const RUNTIMES = {
  Node: (...where) => inProcess(...where, 'node'),
  Deno: (...where) => inProcess(...where, 'deno', 'run', '--allow-net'),
  Bun: (...where) => inProcess(...where, 'bun', '--no-install'),
  async workerd(t, project, url) {
    const port = await freePort();
    start(t, ...(await workerdCommand(scratch(t), [{ entry: join(project, 'in-runtime.mjs'), port }])), {
      stdio: ['ignore', 'ignore', 2],
    });
    await until(() => fetch(`http://127.0.0.1:${port}`).catch(() => false), 'workerd');
    return (await fetch(`http://127.0.0.1:${port}`, { method: 'POST', body: url })).json();
  },
  async Chromium(t, project, url) {
    const imports = { 'mcp-gangway': '/node_modules/mcp-gangway/pkg/browser.js' };
    writeFileSync(join(project, 'index.html'), `<script type="importmap">${JSON.stringify({ imports })}</script>`);
    const page = await (await launchChromium(t)).newPage();
    await page.goto((await serveFolder(t, project)).origin);
    return page.evaluate(`import('/in-runtime.mjs').then(({ measure }) => measure('${url}'))`);
  },
};

export async function runtimes(t) {
  const [project, url, rows] = [projectWithPackage(t), `${await startServer(t)}/handshake`, {}];
  for (const name of ['in-runtime.mjs', 'shapes.mjs']) cpSync(at('tests', 'benchmark', name), join(project, name));
  for (const [runtime, measure] of Object.entries(RUNTIMES)) {
    if (process.env.GANGWAY_RUNTIME && process.env.GANGWAY_RUNTIME !== runtime.toLowerCase()) continue;
    for (const [face, shapes] of Object.entries(await measure(t, project, url)))
      rows[`${runtime}, ${face}`] = mapValues(shapes, ({ bare, ours }) => againstBase(ours, bare));
  }
  printCells('against a bare `fetch` relay', rows);
}

/** A transport that checks nothing, on Node's own HTTP client. */
function bareTransport(url) {
  const options = { method: 'POST', agent: new Agent({ keepAlive: true }) };
  const transport = {
    start: async () => {},
    close: async () => options.agent.destroy(),
    async send(message) {
      const receive = (response) => text(response).then((body) => body && transport.onmessage(JSON.parse(body)));
      request(url, options, receive).end(JSON.stringify(message));
    },
  };
  return transport;
}

export async function sdk(t) {
  const url = new URL(`${await startServer(t)}/handshake`);
  async function over(transport) {
    const client = new Client(OPENING.clientInfo);
    t.after(() => client.close());
    await client.connect(transport);
    return (method, params) => client.request({ method, params }, ResultSchema);
  }
  const contenders = {
    'our transport': await over(createTransport({ url })),
    "the SDK's own": await over(new StreamableHTTPClientTransport(url)),
    'bare `node:http`': await over(bareTransport(url)),
  };
  printTable(
    "the SDK's `Client` on Node",
    await timeAll(contenders, [SHAPES.small(), SHAPES.busy(), SHAPES.image(), SHAPES.escapes()]),
  );
}
