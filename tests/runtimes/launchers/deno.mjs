import { runSuite } from '../suite/index.mjs';
// oxlint-disable-next-line import/default -- the linter does not know that this imports the file's text
import bridge from './bridge-worker.mjs' with { type: 'text' };
import client from './client-worker.mjs' with { type: 'text' };

// Starting a worker from a file would need --allow-read.
const sources = { client, bridge: bridge.replace('mcp-gangway', import.meta.resolve('mcp-gangway')) };
const scriptUrl = (name) => URL.createObjectURL(new Blob([sources[name]], { type: 'text/javascript' }));
const host = {
  version: `Deno ${Deno.version.deno}`,
  refusedCode: 'connection_failed',
  WebSocket,
  startWorker: (name) => new Worker(scriptUrl(name), { type: 'module' }),
};
console.log(JSON.stringify(await runSuite(Deno.args[0], host)));
