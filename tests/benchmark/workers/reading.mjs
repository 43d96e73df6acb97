// The least that a Worker pays for looking at messages: it reads both bodies, and checks nothing.
export default {
  async fetch(request, env) {
    const init = { method: 'POST', headers: request.headers, body: await request.arrayBuffer() };
    const response = await fetch(env.UPSTREAM_URL, init);
    return new Response(await response.arrayBuffer(), response);
  },
};
