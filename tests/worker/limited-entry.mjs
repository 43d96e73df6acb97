// The gateway with a limiter like Cloudflare's binding, which workerd lacks: each key may pass five times.
import { createGateway } from 'mcp-gangway/worker';

export { GatewaySession } from 'mcp-gangway/worker';

const counts = new Map();
const rateLimit = {
  limit: async ({ key }) => ({ success: counts.set(key, (counts.get(key) ?? 0) + 1).get(key) <= 5 }),
};

export default createGateway((env) => ({ ...JSON.parse(env.OPTIONS), rateLimit }));
