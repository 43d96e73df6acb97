// A real authorization server (npm's oidc-provider) on loopback, and a person who uses its pages in Chromium.
import { generateKeyPairSync } from 'node:crypto';
import { createServer } from 'node:http';
import { createRemoteJWKSet, jwtVerify } from 'jose';
import Provider, { errors } from 'oidc-provider';
import { serve } from './basics.mjs';

export const SCOPES = ['notes:read', 'notes:write'];
const isLoopback = (url) => ['127.0.0.1', 'localhost', '[::1]'].includes(URL.parse(url)?.hostname);

function configuration({ clients = [], lifetime = 3600, features, settings }) {
  const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' });
  const on = { enabled: true };
  const getResourceServerInfo = (_, audience) => {
    if (!isLoopback(audience)) throw new errors.InvalidTarget();
    return { audience, scope: SCOPES.join(' '), accessTokenFormat: 'jwt' };
  };
  const others = ['DeviceCode', 'Grant', 'IdToken', 'Interaction', 'RefreshToken', 'Session'];
  return {
    clients,
    jwks: { keys: [key] },
    cookies: { keys: [crypto.randomUUID()] },
    scopes: ['openid', 'offline_access', ...SCOPES],
    rotateRefreshToken: true,
    ttl: { AccessToken: lifetime, ClientCredentials: lifetime, ...Object.fromEntries(others.map((it) => [it, 3600])) },
    clientBasedCORS: (_, origin) => isLoopback(origin),
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    features: {
      clientCredentials: on,
      deviceFlow: on,
      registration: on,
      revocation: on,
      resourceIndicators: { ...on, getResourceServerInfo },
      ...features,
    },
    ...settings,
  };
}

/**
 * Options: `clients` that are registered already, the `lifetime` of access tokens in seconds, more `features`,
 * and other `settings` of the provider.
 * Access tokens are JWTs for any loopback resource. `requests` lists each protocol request once it is answered.
 */
export async function startOidc(t, options = {}) {
  const { server, origin: issuer } = await serve(t, createServer());
  const provider = new Provider(issuer, configuration(options));
  const requests = [];
  provider.use(async (context, next) => {
    await next();
    const { oidc, status, body, headers } = context;
    if (oidc) requests.push({ route: oidc.route, params: { ...oidc.params }, headers, status, body });
  });
  server.on('request', provider.callback());
  const jwksUrl = `${issuer}/jwks`;
  const keys = createRemoteJWKSet(new URL(jwksUrl));
  return {
    issuer,
    jwksUrl,
    provider,
    server,
    requests,
    /** Resolves to the claims of an access token, or rejects. */
    verify: async (token, audience) => (await jwtVerify(token, keys, { issuer, audience })).payload,
  };
}

/**
 * A company's provider, with a gateway as its client. `claimsOf` gives an account's claims, or nothing if it is gone.
 * Unless it `isOpen`, no other client can register. `login` is the part of the gateway's option that names it.
 */
export async function startCompany(t, gatewayOrigin, claimsOf, { isOpen = false } = {}) {
  const gateway = {
    client_id: 'gateway',
    client_secret: crypto.randomUUID(),
    redirect_uris: [`${gatewayOrigin}/callback`],
    grant_types: ['authorization_code', 'refresh_token'],
  };
  const settings = {
    claims: { email: ['email', 'email_verified'], profile: ['groups', 'may'] },
    conformIdTokenClaims: false,
    findAccount: (_, sub) => claimsOf(sub) && { accountId: sub, claims: () => ({ sub, ...claimsOf(sub) }) },
  };
  const oidc = await startOidc(t, { clients: [gateway], features: { registration: { enabled: isOpen } }, settings });
  return { ...oidc, login: { issuer: oidc.issuer, clientId: gateway.client_id, clientSecret: gateway.client_secret } };
}

/** A browser profile that reaches nothing but loopback. The provider's pages ask for a web font. */
export async function loopbackContext(browser) {
  const context = await browser.newContext();
  await context.route(
    (url) => !isLoopback(url),
    (route) => route.abort(),
  );
  return context;
}

/** Logs in and consents on the provider's pages that `page` shows, until it shows something else. */
export async function passPages(page, { account = 'tester', consents = true } = {}) {
  for (let step = 0; step < 8; step++) {
    await page.waitForLoadState();
    // The device flow begins with a form that submits itself.
    await page.locator('body > :not(script, form, noscript)').first().waitFor();
    const button = page.locator('.login-card button, button[form="op.deviceConfirmForm"]').first();
    if ((await button.count()) === 0) return;
    const asksLogin = (await page.locator('input[name=login]').count()) > 0;
    if (asksLogin) {
      await page.fill('input[name=login]', account);
      await page.fill('input[name=password]', 'any');
    }
    const choice = consents || asksLogin ? button : page.getByText('[ Cancel ]');
    await Promise.all([page.waitForEvent('load'), choice.click()]);
  }
  throw new Error(`The provider's pages did not end, at ${page.url()}`);
}

/** Takes an authorization or device URL through the pages in a fresh profile. Returns where the browser ended. */
export async function signInAt(browser, url, options) {
  const context = await loopbackContext(browser);
  try {
    const page = await context.newPage();
    await page.goto(url);
    await passPages(page, options);
    return { url: page.url(), text: await page.innerText('body') };
  } finally {
    await context.close();
  }
}
