import { runSuite } from '../suite/index.mjs';

const host = {
  version: `Bun ${Bun.version}`,
  refusedCode: 'connection_failed',
  hasPortCloseEvent: true,
  WebSocket,
  startWorker: (name) => new Worker(new URL(`./${name}-worker.js`, import.meta.url)),
};
console.log(JSON.stringify(await runSuite(process.argv[2], host)));
