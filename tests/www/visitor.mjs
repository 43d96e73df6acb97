// The page as `npm run www` serves it, and someone who uses it in Chromium.
import assert from 'node:assert/strict';
import { after } from 'node:test';
import { at, start, until } from '../support/basics.mjs';
import { launchChromium } from '../support/chromium.mjs';
import { loopbackContext } from '../support/oidc.mjs';

/** Lasts for the whole test file. */
export async function startSite() {
  const running = start({ after }, process.execPath, [at('www', 'serve.mjs')], { env: { ...process.env, PORT: '0' } });
  const browser = await launchChromium({ after });
  const isUp = () => {
    assert.equal(running.child.exitCode, null, running.stderr);
    return running.stdout.includes('The page is at');
  };
  await until(isUp, 'the page', 300_000);
  const [open, guarded, url] = running.stdout.match(/http:\S+/g);
  return { browser, url, open, guarded };
}

/** A fresh profile. The test fails if any of its windows throws or violates its policy. */
export async function freshPage(t, browser) {
  const context = await loopbackContext(browser);
  context.setDefaultTimeout(60_000);
  const faults = [];
  context.on('weberror', (fault) => faults.push(fault.error().stack));
  await context.exposeFunction('reportViolation', (text) => faults.push(text));
  await context.addInitScript(() =>
    addEventListener('securitypolicyviolation', (it) => reportViolation(`${it.violatedDirective}: ${it.blockedURI}`)),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return context.newPage();
}

/** Opens the page, and connects it to `url` if there is one. */
export async function visit(t, site, url) {
  const page = await freshPage(t, site.browser);
  await page.goto(site.url);
  const panel = page.getByRole('article');
  const result = panel.getByRole('region', { name: 'Result' });
  const button = (name) => page.getByRole('button', { name, exact: true });
  const user = {
    page,
    panel,
    result,
    button,
    dialog: page.getByRole('dialog'),
    timeline: page.getByRole('complementary', { name: 'Timeline' }),
    /** A form's control, by the path of its argument. The choice of how it is sent is at `${path} as`. */
    field: (path) => page.locator(`[name="${path}"]:visible`),
    alert: (words) => page.getByRole('alert').getByText(words).first().waitFor(),
    async copied(within) {
      await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
      await within.getByRole('button', { name: 'Copy' }).first().click();
      await within.getByText('Copied.').waitFor();
      return page.evaluate(() => navigator.clipboard.readText());
    },
    async connect(address) {
      if (address) await page.getByLabel('Server URL').fill(address);
      await button('Connect').click();
    },
    choose: (name) => page.getByRole('tab', { name }).first().click(),
    /** Presses the panel's main button, and resolves to the text of the result once it ends as `verdict`. */
    async use(verdict = 'Done') {
      await panel.locator('button.primary').click();
      await result.getByRole('status').getByText(verdict).waitFor();
      return result.innerText();
    },
    /** Resolves to the window in which the example's provider asks for a name. */
    async openSignIn() {
      const [popup] = await Promise.all([page.context().waitForEvent('page'), button('Sign in').click()]);
      await popup.getByLabel('Your name').waitFor();
      return popup;
    },
  };
  if (url) await user.connect(url);
  return user;
}

/** Sets the headers that docs/page.md asks of a server, and returns true if that has answered the request. */
export function allowPages(request, response) {
  response.setHeader('access-control-allow-origin', request.headers.origin ?? '*');
  response.setHeader('access-control-expose-headers', 'Mcp-Session-Id, WWW-Authenticate');
  if (request.method !== 'OPTIONS') return false;
  response.setHeader('access-control-allow-methods', 'GET, POST, DELETE');
  response.setHeader('access-control-allow-headers', request.headers['access-control-request-headers'] ?? '');
  response.writeHead(204).end();
  return true;
}
