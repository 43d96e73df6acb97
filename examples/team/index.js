import { createGateway } from 'mcp-gangway/worker';

export { GatewaySession } from 'mcp-gangway/worker';

export default createGateway((env) => ({
  login: {
    issuer: env.ISSUER,
    clientId: env.CLIENT_ID,
    clientSecret: env.CLIENT_SECRET,
    allow: { domains: [env.DOMAIN] },
    keys: [env.LOGIN_KEY, env.PREVIOUS_LOGIN_KEY],
  },
  servers: {
    north: { url: env.NORTH_URL, oauth: 'per-user' },
    south: { url: env.SOUTH_URL, oauth: 'per-user' },
    open: { url: env.OPEN_URL },
  },
  policy: (caller) => ({ readOnly: !caller.groups?.includes('officers') }),
}));
