import WsSocket from 'ws';
import { runSuite } from '../suite/index.mjs';

const host = {
  version: `Node ${process.versions.node}`,
  refusedCode: 'connection_failed',
  hasPortCloseEvent: true,
  // Node 20 has none of its own, so its users take the `ws` package.
  WebSocket: globalThis.WebSocket ?? WsSocket,
};
console.log(JSON.stringify(await runSuite(process.argv[2], host)));
