import { createGateway } from 'mcp-gangway/worker';

export { GatewaySession } from 'mcp-gangway/worker';

export default createGateway((env) => ({
  upstream: { url: env.UPSTREAM_URL },
  token: env.GATEWAY_TOKEN,
}));
