// A company's provider, servers at which people have accounts of their own, and a gateway with `login` before them.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { startCompany, startOidc } from '../support/oidc.mjs';
import { startServer } from '../support/sdk.mjs';
import { at, freePort } from '../support/basics.mjs';
import { answerOf, bearer, postModern, request, startWorker, toolCall } from './scene.mjs';

export const KEY = 'the first key, of 32 characters or more';
export const REDIRECT_URI = 'http://127.0.0.1:9/back';
const METADATA = '/.well-known/oauth-protected-resource/mcp';
const VERIFIER = 'a-verifier-'.repeat(5);

/** `seen` has the claims and token of each request let in. It refuses the tokens in `refused`, and any without `scope`. */
async function startPersonalServer(t, oidc, era) {
  const state = { seen: [], refused: new Set(), scope: 'notes:read' };
  async function guard({ url, method, headers }, response) {
    const metadata = { resource: server.url, authorization_servers: [oidc.issuer], scopes_supported: ['notes:read'] };
    if (url === METADATA) return response.end(JSON.stringify(metadata));
    const token = headers.authorization?.split(' ')[1];
    const claims = await oidc.verify(token, server.url).catch(() => {});
    const refuse = (status, challenge) => response.writeHead(status, { 'www-authenticate': challenge }).end();
    if (!claims || server.refused.has(token))
      return refuse(401, `Bearer resource_metadata="${server.origin}${METADATA}"`);
    if (!claims.scope.includes(server.scope))
      return refuse(403, `Bearer error="insufficient_scope", scope="${server.scope}"`);
    return void server.seen.push({ ...claims, token, isCall: method === 'POST' });
  }
  const server = Object.assign(await startServer(t, era, { guard }), state);
  return server;
}

/** `optionsFor` changes the gateway's options, given the servers' provider. `restart` takes changes to `login`. */
export async function startTeam(t, optionsFor = (options) => options, entry = 'entry.mjs') {
  const port = await freePort();
  const member = (name) => [name, { email: `${name}@example.com`, email_verified: true, groups: ['crew'] }];
  const people = Object.fromEntries(['ada', 'bo'].map(member));
  const [company, accounts] = await Promise.all([
    startCompany(t, `http://127.0.0.1:${port}`, (name) => people[name]),
    startOidc(t),
  ]);
  const [notes, tasks, wiki] = await Promise.all([
    startPersonalServer(t, accounts, 'modern'),
    startPersonalServer(t, accounts, 'handshake'),
    startServer(t, 'modern'),
  ]);
  const options = optionsFor(
    {
      login: { ...company.login, allow: { domains: ['example.com'] }, keys: [KEY] },
      servers: {
        notes: { url: notes.url, oauth: 'per-user' },
        tasks: { url: tasks.url, oauth: 'per-user' },
        wiki: { url: wiki.url },
      },
    },
    accounts,
  );
  const variables = (given) => () => ({ OPTIONS: JSON.stringify(given) });
  const worker = await startWorker(t, at('tests', 'worker', entry), variables(options), { port, kv: 'OAUTH_KV' });
  const restart = (login) => worker.restart(variables({ ...options, login: { ...options.login, ...login } }));
  return { ...worker, restart, people, company, accounts, notes, tasks, wiki };
}

const unescaped = (html) => html.replaceAll('&amp;', '&').replaceAll('&#x2F;', '/');

/** As much of a browser as the pages need. It stops at a page, and at a redirect that `stopsAt` names. */
export class PlainBrowser {
  jars = new Map();

  constructor(team, name) {
    Object.assign(this, { team, name });
  }

  /** One request, with the cookies of its origin. */
  async send(url, form, headers) {
    const { origin } = new URL(url);
    const jar = this.jars.get(origin) ?? this.jars.set(origin, new Map()).get(origin);
    const cookie = [...jar].map((pair) => pair.join('=')).join('; ');
    const post = form && { method: 'POST', body: new URLSearchParams(form) };
    const response = await fetch(url, { ...post, redirect: 'manual', headers: { cookie, origin, ...headers } });
    for (const [, name, value] of response.headers.getSetCookie().map((line) => /^([^=]+)=([^;]*)/.exec(line))) {
      if (value) jar.set(name, value);
      else jar.delete(name);
    }
    const [html, location] = [await response.text(), response.headers.get('location')];
    const hidden = html.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g);
    const fields = Object.fromEntries([...hidden].map(([, name, value]) => [name, unescaped(value)]));
    const action = new URL(/action="([^"]+)"/.exec(html)?.[1] ?? '', url).href;
    const next = location && new URL(location, url).href;
    return { url, status: response.status, headers: response.headers, html, fields, action, next };
  }

  /** Follows redirects, and passes the providers' pages. At the servers, a person's account is `name-there`. */
  async go(url, form, stopsAt = REDIRECT_URI) {
    let page = await this.send(url, form);
    for (let step = 0; step < 30; step++) {
      const login = page.url.startsWith(this.team.company.issuer) ? this.name : `${this.name}-there`;
      if (page.next && !page.next.startsWith(stopsAt)) page = await this.send(page.next);
      else if (page.fields.prompt) page = await this.send(page.action, { ...page.fields, login, password: 'any' });
      else return page;
    }
    throw new Error(`The pages did not end, at ${page.url}`);
  }

  press(page, button, stopsAt) {
    return this.go(page.action, { ...page.fields, ...button }, stopsAt);
  }

  async manage(button, stopsAt) {
    return this.press(await this.go(`${this.team.origin}/connections`), button, stopsAt);
  }

  /** Allows a new client, and returns it with its tokens. */
  async signIn(name) {
    const client = await register(this.team, name);
    const page = await this.press(await this.go(client.authorizeUrl), { decision: 'allow' });
    const back = page.next ?? unescaped(/href="([^"]+)">Continue/.exec(page.html)?.[1] ?? assert.fail(page.html));
    const code = new URL(back).searchParams.get('code');
    const grant = { grant_type: 'authorization_code', code, code_verifier: VERIFIER, redirect_uri: REDIRECT_URI };
    const { access_token: token, refresh_token } = await client.askForTokens(grant);
    const send = (message) => postModern(this.team.url, message, bearer(token));
    const ask = async (message) => answerOf(await send(message));
    return {
      token,
      ask,
      refresh: () => client.askForTokens({ grant_type: 'refresh_token', refresh_token }),
      status: async () => (await send(request('tools/list'))).status,
      names: async () => (await ask(request('tools/list'))).result.tools.map((tool) => tool.name),
      text: async (tool) => (await ask(toolCall(tool))).result.content[0].text,
    };
  }
}

export async function register({ origin }, client_name = 'A client') {
  const metadata = { client_name, redirect_uris: [REDIRECT_URI], token_endpoint_auth_method: 'none' };
  const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(metadata) };
  const { client_id } = await (await fetch(`${origin}/oauth/register`, init)).json();
  const query = new URLSearchParams({
    client_id,
    response_type: 'code',
    redirect_uri: REDIRECT_URI,
    state: 'of the client',
    code_challenge: createHash('sha256').update(VERIFIER).digest('base64url'),
    code_challenge_method: 'S256',
  });
  const askForTokens = async (grant) =>
    (
      await fetch(`${origin}/oauth/token`, { method: 'POST', body: new URLSearchParams({ client_id, ...grant }) })
    ).json();
  return { authorizeUrl: `${origin}/authorize?${query}`, askForTokens };
}

export const linkIn = (text) => /http\S+/.exec(text)[0];
