import { createGateway } from 'mcp-gangway/worker';

export { GatewaySession } from 'mcp-gangway/worker';

export default createGateway((env) => JSON.parse(env.OPTIONS));
