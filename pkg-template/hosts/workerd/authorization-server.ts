// Cloudflare's authorization server, as `modules/gateway/src/authorization_server.rs` imports it.
// Every method is async, because an exception would skip the core's clean-up.
import type { AuthRequest, OAuthAuthorizationServer, OAuthHelpers } from '@cloudflare/workers-oauth-provider';
import { GangwayError, invalidOption } from '../../core/errors.ts';

/** The library answers these by itself. */
const REGISTRATION = '/oauth/register';
const OWN_PATHS = new Set(['/.well-known/oauth-authorization-server', '/oauth/token', REGISTRATION]);

/** Only a gateway with `login` ever evaluates it. */
const library = () => import('@cloudflare/workers-oauth-provider');
const fromBrowser = (url: string, cookie: string) => new Request(url, { headers: { cookie } });
const bound = <T>(value: T, headers: Headers) => ({ value, cookies: headers.getSetCookie() });

async function describe(api: OAuthHelpers, request: AuthRequest) {
  return { ...(await api.describeConsent(request)), original: JSON.stringify(request) };
}

export class AuthorizationServer {
  readonly #env: { OAUTH_KV: unknown };
  readonly #path: string;
  #last: { origin: string; server: OAuthAuthorizationServer<object> } | undefined;

  /** `path` is that of the MCP endpoint. */
  constructor(env: object, binding: string, path: string) {
    const namespace = (env as Record<string, { getWithMetadata?: unknown } | undefined>)[binding];
    if (!namespace?.getWithMetadata) throw invalidOption('login.binding', `no KV namespace is bound as ${binding}`);
    this.#env = { OAUTH_KV: namespace };
    this.#path = path;
  }

  /** The issuer is the origin by which the gateway was addressed. */
  async #at(url: string): Promise<OAuthAuthorizationServer<object>> {
    const [{ origin }, { OAuthAuthorizationServer: Server }] = [new URL(url), await library()];
    if (this.#last?.origin !== origin) {
      const server = new Server<object>({
        issuer: origin,
        resources: [`${origin}${this.#path}`],
        clientRegistrationEndpoint: REGISTRATION,
        clientIdMetadataDocumentEnabled: true,
      });
      this.#last = { origin, server };
    }
    return this.#last.server;
  }

  /** A refusal is shown and never sent on: anyone can register a redirect URI, and the person has agreed to none. */
  async #use<T>(url: string, work: (api: OAuthHelpers) => Promise<T>): Promise<T> {
    const { AuthorizationError, CimdFetchError } = await library();
    try {
      return await work((await this.#at(url)).getOAuthApi(this.#env));
    } catch (error) {
      if (error instanceof AuthorizationError) throw new GangwayError('invalid_request', `${error.description}.`);
      if (error instanceof CimdFetchError)
        throw new GangwayError('invalid_request', "The application's metadata document could not be read.");
      throw error;
    }
  }

  /** Nothing for a request that is the core's to answer. */
  answer(request: Request, context: object): Promise<Response> | undefined {
    if (!OWN_PATHS.has(new URL(request.url).pathname)) return undefined;
    return this.#at(request.url).then((server) => server.fetch(request, this.#env, context));
  }

  beginConsent(url: string) {
    return this.#use(url, async (api) => {
      const request = await api.parseAuthRequest(new Request(url));
      const client = await describe(api, request);
      const { handle, headers } = await api.beginConsent(request);
      return bound([client, handle], headers);
    });
  }

  approve(url: string, cookie: string, handle: string) {
    return this.#use(url, async (api) => {
      const { request, headers } = await api.approveConsent(fromBrowser(url, cookie), handle);
      return bound(await describe(api, request), headers);
    });
  }

  deny(url: string, cookie: string, handle: string) {
    return this.#use(url, async (api) => {
      const { redirectTo, headers } = await api.denyConsent(fromBrowser(url, cookie), handle);
      return bound(redirectTo, headers);
    });
  }

  leave(url: string, data: string) {
    return this.#use(url, async (api) => {
      // Not every trip is for a client. One that is has the client's request in its data.
      const { state, headers } = await api.beginUpstream({} as AuthRequest, { data });
      return bound(state, headers);
    });
  }

  comeBack(url: string, cookie: string) {
    return this.#use(url, async (api) => {
      const { data, headers } = await api.finishUpstream<string>(fromBrowser(url, cookie));
      return bound(data, headers);
    });
  }

  grant(url: string, original: string, userId: string, consent: string) {
    return this.#use(url, async (api) => {
      const request: AuthRequest = JSON.parse(original);
      const grant = { request, userId, scope: request.scope, metadata: { consent }, props: { consent } };
      return (await api.completeAuthorization(grant)).redirectTo;
    });
  }

  async readToken(url: string, token: string) {
    const resource = `${new URL(url).origin}${this.#path}`;
    const valid = await (await this.#at(url)).validateToken<{ consent: string }>(resource, token, this.#env);
    return valid && { person: valid.userId, consent: valid.props.consent, expiresMs: valid.expiresAt * 1000 };
  }

  revoke(url: string, userId: string, consent: string) {
    return this.#use(url, async (api) => {
      const { items } = await api.listUserGrants(userId);
      const grant = items.find(({ metadata }) => metadata?.consent === consent);
      if (grant) await api.revokeGrant(grant.id, userId);
    });
  }
}
