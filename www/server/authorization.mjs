// A real authorization server for the protected example. It has no passwords: you are who you say you are.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { html } from 'hono/html';
import Provider, { errors } from 'oidc-provider';

export const SCOPE = 'harbour';
const HOUR = 3600;

function render(context, pageOrigin, title, content) {
  context.set(
    'Content-Security-Policy',
    `default-src 'none'; style-src ${pageOrigin}; font-src ${pageOrigin}; frame-ancestors 'none'`,
  );
  context.type = 'html';
  context.body = String(
    html`<!doctype html>
      <html lang="en">
        <meta name="viewport" content="width=device-width" />
        <title>${title}</title>
        <link rel="stylesheet" href="${pageOrigin}/page.css" />
        <main class="slip">
          <h1>${title}</h1>
          ${content}
        </main>
      </html>`,
  );
}

const consentForm = (client) =>
  html`<p><b>${client.clientName ?? client.clientId}</b> asks to use the example server. Any name will do.</p>
    <form method="post" class="fields">
      <div class="field">
        <label for="name">Your name</label>
        <input id="name" name="name" value="guest" required autofocus />
      </div>
      <div class="actions">
        <button class="primary" name="answer" value="allow">Allow</button>
        <button name="answer" value="deny" formnovalidate>Deny</button>
      </div>
    </form>`;

async function decide(provider, form, { client_id: clientId, scope }, audience) {
  const accountId = form.get('name');
  if (form.get('answer') !== 'allow' || !accountId) return { error: 'access_denied', error_description: 'You said no' };
  const grant = new provider.Grant({ accountId, clientId });
  grant.addOIDCScope(scope);
  grant.addResourceScope(audience, SCOPE);
  return { login: { accountId, remember: false }, consent: { grantId: await grant.save() } };
}

function forgetSession(context) {
  delete context.req.headers.cookie;
  context.cookies.set('_session', null);
}

/** Returns a request listener. Its tokens are for `audience`, and `pageOrigin` is the one page that may call it. */
export function authorizationServer({ issuer, audience, pageOrigin }) {
  const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' });
  const kept = ['AccessToken', 'Grant', 'IdToken', 'Interaction', 'RefreshToken', 'Session'];
  const provider = new Provider(issuer, {
    jwks: { keys: [key] },
    cookies: { keys: [randomUUID()] },
    scopes: ['openid', 'offline_access', SCOPE],
    ttl: Object.fromEntries(kept.map((kind) => [kind, HOUR])),
    clientBasedCORS: (_, origin) => origin === pageOrigin,
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    renderError: (context, { error, error_description }) =>
      render(context, pageOrigin, 'The sign-in failed', html`<p>${error}: ${error_description}</p>`),
    features: {
      // The built-in pages load an outside font.
      devInteractions: { enabled: false },
      rpInitiatedLogout: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo(_, resource) {
          if (resource !== audience) throw new errors.InvalidTarget();
          return { audience, scope: SCOPE, accessTokenFormat: 'jwt' };
        },
      },
    },
  });

  provider.use(async (context, next) => {
    const origin = context.get('Origin');
    if (origin && origin !== pageOrigin && origin !== issuer) return context.throw(403);
    // Headers that are already set replace the provider's own, which allow any origin or, for registration, none.
    context.set({
      'Access-Control-Allow-Origin': pageOrigin,
      'Access-Control-Allow-Headers': context.get('Access-Control-Request-Headers'),
    });
    if (context.method === 'OPTIONS') return void (context.status = 204);
    // Forgetting the browser's session lets each sign-in choose a name.
    if (context.path === '/auth') forgetSession(context);
    if (!context.path.startsWith('/interaction/')) return next();

    const { req, res } = context;
    const { params } = await provider.interactionDetails(req, res);
    if (context.method === 'GET') {
      return render(
        context,
        pageOrigin,
        'Sign in to Harbour',
        consentForm(await provider.Client.find(params.client_id)),
      );
    }
    const result = await decide(provider, new URLSearchParams(await text(req)), params, audience);
    context.status = 303;
    context.redirect(await provider.interactionResult(req, res, result));
  });
  return provider.callback();
}
