import { createGateway } from 'mcp-gangway/worker';

export { GatewaySession } from 'mcp-gangway/worker';

const MISTAKES = {
  throws: () => JSON.parse('{'),
  rejects: () => Promise.reject(new Error('The directory is down.')),
  nothing: () => undefined,
  map: () => new Map([['tools', []]]),
  misspelt: () => ({ ignoreTool: ['delete_*'] }),
  mistyped: () => ({ tools: 'echo' }),
};

/** A test says in each token what its caller may use. */
const policy = ({ may = {}, mistake }) => (mistake ? MISTAKES[mistake]() : may);

export default createGateway((env) => ({ ...JSON.parse(env.OPTIONS), policy }));
