// The gateway before a server of a fixed name, with a way to put what an earlier release stored into an object.
import { GatewaySession as Session, createGateway } from 'mcp-gangway/worker';

export class GatewaySession extends Session {
  constructor(state, env) {
    super(state, env);
    this.storage = state.storage;
  }

  async fetch(request) {
    if (request.method !== 'PUT') return super.fetch(request);
    await this.storage.put(await request.json());
    return new Response();
  }
}

const gateway = createGateway((env) => {
  const options = JSON.parse(env.OPTIONS);
  const upstream = { ...options.upstream, url: 'https://upstream.example/mcp' };
  return { ...options, upstream, fetch: (_, init) => fetch(options.upstream.url, init) };
});

export default {
  fetch(request, env, context) {
    const name = new URL(request.url).searchParams.get('object');
    return name ? env.SESSIONS.getByName(name).fetch(request) : gateway.fetch(request, env, context);
  },
};
