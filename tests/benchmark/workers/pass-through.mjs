export default { fetch: (request, env) => fetch(env.UPSTREAM_URL, request) };
