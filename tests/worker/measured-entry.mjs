// The gateway, and at /memory the size of its module's memory, which never shrinks and so shows the peak.
import gateway from './entry.mjs';

export { GatewaySession } from './entry.mjs';

let memory;
WebAssembly.Instance = class extends WebAssembly.Instance {
  constructor(...given) {
    super(...given);
    memory = this.exports.memory;
  }
};

export default {
  fetch: (request, ...rest) =>
    request.url.endsWith('/memory') ? Response.json(memory.buffer.byteLength) : gateway.fetch(request, ...rest),
};
