import { runSuite } from '../suite/index.mjs';

// workerd reports a refused connection as it does a broken one.
const host = { version: navigator.userAgent, refusedCode: 'connection_lost', hasPortCloseEvent: true, WebSocket };

export default {
  fetch: async (request) =>
    request.method === 'POST' ? Response.json(await runSuite(await request.text(), host)) : new Response(),
};
