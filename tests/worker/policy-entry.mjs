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

/** Stands for `login.allow: 'function'`. */
const allow = ({ may }) => (may === 'throws' ? MISTAKES.throws() : (may?.enter ?? true));

export default createGateway((env) => {
  const options = JSON.parse(env.OPTIONS);
  if (options.login?.allow === 'function') options.login.allow = allow;
  return { ...options, policy };
});
