import { runSuite } from '../suite/index.mjs';

const host = {
  version: navigator.userAgent,
  // A page cannot tell a server that is down from one that does not allow it.
  refusedCode: 'cors',
  obeysCors: true,
  WebSocket,
  startWorker: (name) => new Worker(new URL(`./${name}-worker.js`, import.meta.url), { type: 'module' }),
};
globalThis.launch = (stage) => runSuite(stage, host);
