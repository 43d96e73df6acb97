// The library's popup and redirect sign-in, as docs/page.md shows them, against a real authorization server.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { at, scratch, until } from '../support/basics.mjs';
import { launchChromium } from '../support/chromium.mjs';
import { SCOPES, startOidc } from '../support/oidc.mjs';
import { startHandshakeServer } from '../support/sdk-servers.mjs';
import { serveFolder } from '../support/site.mjs';
import { allowPages, freshPage } from './visitor.mjs';

const browser = await launchChromium({ after });
const [POPUP, REDIRECT] = readFileSync(at('docs', 'page.md'), 'utf8').match(/(?<=```js\n)[^]*?(?=```)/g);

/** Runs in the page, after the snippet. */
function addGreeting(bridge) {
  const [writer, reader] = [bridge.writable.getWriter(), bridge.readable.getReader()];
  const params = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
  window.greet = async () => {
    await writer.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params })}\n`);
    return new TextDecoder().decode((await reader.read()).value);
  };
}

async function stage(t, snippet) {
  const folder = scratch(t);
  const home = `${(await serveFolder(t, folder)).origin}/`;
  const client = { client_id: 'my-page', redirect_uris: [home], token_endpoint_auth_method: 'none' };
  const oidc = await startOidc(t, { clients: [client] });
  const server = await startHandshakeServer(t, {
    async guard(request, response) {
      if (allowPages(request, response)) return true;
      const metadata = { resource: server.url, authorization_servers: [oidc.issuer], scopes_supported: SCOPES };
      if (request.url.startsWith('/.well-known/')) return response.end(JSON.stringify(metadata));
      const token = request.headers.authorization?.replace('Bearer ', '');
      return oidc.verify(token, server.url).then(
        () => false,
        () => response.writeHead(401, { 'www-authenticate': 'Bearer' }).end(),
      );
    },
  });
  cpSync(at('pkg'), folder, { recursive: true });
  const code = snippet.replace('https://example.com/mcp', server.url).replace("'mcp-gangway'", "'./browser.js'");
  writeFileSync(
    join(folder, 'index.html'),
    `<!doctype html><body><script type="module">${code}(${addGreeting})(bridge)</script>`,
  );

  const page = await freshPage(t, browser);
  await page.goto(home);
  return {
    page,
    home,
    oidc,
    server,
    greet: () => page.waitForFunction('window.greet').then(() => page.evaluate('greet()')),
    stored: () => page.evaluate(() => [JSON.stringify(sessionStorage), localStorage.length]),
  };
}

const redemptions = (oidc) => oidc.requests.filter(({ route }) => route === 'token');

/** Returns the access token. */
function assertOneSignInWithPkce(oidc) {
  const { params: asked } = oidc.requests.find(({ route }) => route === 'authorization');
  const [{ params: redeemed, body }, ...others] = redemptions(oidc);
  assert.equal(asked.code_challenge_method, 'S256');
  assert.equal(asked.code_challenge, createHash('sha256').update(redeemed.code_verifier).digest('base64url'));
  assert.deepEqual(others, []);
  return body.access_token;
}

async function logIn(page) {
  await page.fill('input[name=login]', 'tester');
  await page.fill('input[name=password]', 'any');
  await page.getByRole('button', { name: 'Sign-in' }).click();
  await page.getByRole('button', { name: 'Continue' }).waitFor();
}

/** Resolves to the popup, at the provider's question of consent. */
async function beginPopup({ page, greet }) {
  const opening = page.context().waitForEvent('page');
  // Only the first request is of interest: its answer may be the bridge's own, if the machine is slow.
  greet().catch(() => {});
  const popup = await opening;
  await logIn(popup);
  return popup;
}

async function consent(popup, { oidc }) {
  await popup.getByRole('button', { name: 'Continue' }).click();
  await until(() => popup.isClosed(), 'the popup to close');
  return assertOneSignInWithPkce(oidc);
}

test('a popup signs in, and the token lasts for the tab', async (t) => {
  const scene = await stage(t, POPUP);
  const token = await consent(await beginPopup(scene), scene);
  const [session, localCount] = await scene.stored();
  assert.ok(session.includes(token));
  assert.equal(localCount, 0);
  await scene.page.reload();
  assert.match(await scene.greet(), /sdk-server/);
  assertOneSignInWithPkce(scene.oidc);
});

test('with a memory store, the browser keeps nothing', async (t) => {
  const snippet = POPUP.replace('createBridge,', '$& memoryStore,').replace('oauth:', 'store: memoryStore(), $&');
  const scene = await stage(t, snippet);
  await consent(await beginPopup(scene), scene);
  await until(() => scene.server.sessions.size > 0, 'the server to accept the token');
  assert.deepEqual(await scene.stored(), ['{}', 0]);
});

test('a popup whose page has gone says so, and its code is not redeemed', async (t) => {
  const scene = await stage(t, POPUP);
  const popup = await beginPopup(scene);
  await scene.page.close();
  await popup.getByRole('button', { name: 'Continue' }).click();
  await popup.getByText('No page is waiting for this sign-in').waitFor();
  assert.equal(popup.url(), scene.home);
  assert.deepEqual(redemptions(scene.oidc), []);
});

test('a blocked popup is named as the cause', async (t) => {
  const { page, greet } = await stage(t, POPUP);
  // Playwright turns the browser's own blocker off.
  await page.evaluate('window.open = () => null');
  const { error } = JSON.parse(await greet());
  assert.equal(error.data.code, 'sign_in_failed');
  assert.match(error.message, /could not be opened. Allow popups/);
});

async function leaveForProvider({ page, greet }) {
  greet().catch(() => {});
  await logIn(page);
}

test('a redirect signs in, and leaves no code in the address bar', async (t) => {
  const scene = await stage(t, REDIRECT);
  const { page, oidc, home } = scene;
  await leaveForProvider(scene);
  await page.getByRole('button', { name: 'Continue' }).click();
  assert.match(await scene.greet(), /sdk-server/);
  assert.equal(page.url(), home);
  const [session, localCount] = await scene.stored();
  assert.ok(session.includes(assertOneSignInWithPkce(oidc)));
  assert.ok(!session.includes(redemptions(oidc)[0].params.code_verifier));
  assert.equal(localCount, 0);
});

test('a redirect that is refused gives the reason, and does not leave again', async (t) => {
  const scene = await stage(t, REDIRECT);
  await leaveForProvider(scene);
  await scene.page.getByText('[ Cancel ]').click();
  assert.match(JSON.parse(await scene.greet()).error.message, /access_denied/);
  assert.equal(scene.page.url(), scene.home);
});

test('a redirect that returns with another state is begun anew', async (t) => {
  const scene = await stage(t, REDIRECT);
  await leaveForProvider(scene);
  await scene.page.goto(`${scene.home}?code=stale&state=other`);
  scene.greet().catch(() => {});
  await scene.page.waitForURL(`${scene.oidc.issuer}/**`);
  assert.deepEqual(redemptions(scene.oidc), []);
});
