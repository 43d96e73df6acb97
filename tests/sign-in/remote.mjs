// A server and a provider at public-looking addresses, which exist only behind an injected fetch.
import assert from 'node:assert/strict';
import { createTransport, memoryStore } from '../../pkg/node.js';

export const SERVER = 'https://mcp.example/mcp';
export const ISSUER = 'https://login.example';
export const RESOURCE_METADATA = 'https://mcp.example/.well-known/oauth-protected-resource/mcp';
export const ISSUER_METADATA = `${ISSUER}/.well-known/oauth-authorization-server`;
const REDIRECT_URI = 'http://localhost:3335/oauth/callback';
const GREETING = { protocolVersion: '2025-11-25', capabilities: {}, serverInfo: { name: 'remote', version: '1' } };

export const redirectTo = (location, status = 307) => new Response(null, { status, headers: { location } });

/**
 * Sends `initialize` through a bridge that signs in, and returns the answer with all that was fetched and opened.
 * `resource`, `metadata`, `tokens` and `returned` are laid over the right documents and callback parameters.
 * `returned` may be a function of the authorization request's parameters.
 * `routes` replaces the answers of URLs, and other options go to the bridge.
 */
export async function meetRemote({ resource, metadata, tokens, returned, routes, challenge, oauth, ...options } = {}) {
  const [requests, opened] = [[], []];
  const refusal = { 'www-authenticate': challenge ?? `Bearer resource_metadata="${RESOURCE_METADATA}"` };
  const answers = {
    [SERVER]: ({ headers, body }) =>
      headers.get('authorization') === 'Bearer good-access-token'
        ? { jsonrpc: '2.0', id: JSON.parse(body).id, result: GREETING }
        : new Response(null, { status: 401, headers: refusal }),
    [RESOURCE_METADATA]: () => ({ resource: SERVER, authorization_servers: [ISSUER], ...resource }),
    [ISSUER_METADATA]: () => providerMetadata(ISSUER, metadata),
    [`${ISSUER}/register`]: () => ({ client_id: 'registered-client' }),
    [`${ISSUER}/token`]: () => ({ access_token: 'good-access-token', refresh_token: 'next-refresh-token', ...tokens }),
    ...routes,
  };
  async function fetch(url, init) {
    const body = await new Response(init.body).text();
    const form = Object.fromEntries(new URLSearchParams(body));
    requests.push({ url, headers: new Headers(init.headers), body, form });
    const answer = (await answers[url]?.(requests.at(-1))) ?? new Response(null, { status: 404 });
    return answer instanceof Response ? answer : Response.json(answer);
  }
  const visit = {
    redirectUri: REDIRECT_URI,
    open: (url) => void opened.push(new URL(url)),
    async nextReturn() {
      const asked = Object.fromEntries(opened.at(-1).searchParams);
      const more = typeof returned === 'function' ? returned(asked) : returned;
      return `${REDIRECT_URI}?${new URLSearchParams({ code: 'the-code', state: asked.state, ...more })}`;
    },
  };
  const signIn = { userAgent: { prepare: () => visit }, ...oauth };
  const transport = createTransport({ url: SERVER, fetch, store: memoryStore(), oauth: signIn, ...options });
  const answered = new Promise((resolve) => Object.assign(transport, { onmessage: resolve }));
  await transport.start();
  const params = { ...GREETING, serverInfo: undefined, clientInfo: GREETING.serverInfo };
  await transport.send({ jsonrpc: '2.0', id: 1, method: 'initialize', params });
  const { error } = await answered;
  await transport.close();
  return { failure: error?.message, requests, opened, to: (url) => requests.filter((it) => it.url === url) };
}

export const providerMetadata = (issuer, fields) => ({
  issuer,
  authorization_endpoint: `${ISSUER}/authorize`,
  registration_endpoint: `${ISSUER}/register`,
  token_endpoint: `${ISSUER}/token`,
  ...fields,
});

export const TOKEN = `${ISSUER}/token`;
export const GOOD = { access_token: 'good-access-token' };
export const status = (code, body, headers) => new Response(body && JSON.stringify(body), { status: code, headers });
export const jwt = (claims) =>
  [{ alg: 'RS256' }, claims, {}].map((it) => Buffer.from(JSON.stringify(it)).toString('base64url')).join('.');

export async function signsIn(script) {
  const outcome = await meetRemote(script);
  assert.equal(outcome.failure, undefined);
  return outcome;
}

/** A store whose token the server no longer takes. */
export async function staleStore(oauth, script) {
  const store = memoryStore();
  await meetRemote({ store, oauth, tokens: { access_token: 'stale-access-token' }, ...script });
  return store;
}
