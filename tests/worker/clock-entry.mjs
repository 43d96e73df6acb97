// The gateway, whose calendar moves on by eleven minutes at each request to /later.
import gateway from './entry.mjs';

export { GatewaySession } from './entry.mjs';

const now = Date.now;
let aheadMs = 0;
Date.now = () => now() + aheadMs;

export default {
  fetch: (request, ...rest) =>
    request.url.endsWith('/later') ? Response.json((aheadMs += 11 * 60_000)) : gateway.fetch(request, ...rest),
};
