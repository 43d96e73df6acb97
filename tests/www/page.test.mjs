// The page against its own example servers.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { at, CLI, finish, freePort, scratch, start, until } from '../support/basics.mjs';
import { startSite, visit } from './visitor.mjs';

const site = await startSite();

async function connected(t, tool) {
  const user = await visit(t, site);
  await user.connect();
  await user.choose(tool);
  return user;
}

test('a tool is called from its form, with the bridge in a worker', async (t) => {
  const { page, panel, timeline, use } = await connected(t, 'Plan a voyage');
  assert.equal(await page.getByLabel('Server URL').inputValue(), site.open);
  assert.deepEqual(
    page.workers().map((worker) => worker.url()),
    [`${site.url}worker.js`],
  );
  await panel.getByLabel('destination').selectOption('Lisbon');
  await panel.getByLabel('knots').fill('7.5');
  await panel.getByLabel('round_trip').check();
  await panel.getByLabel('cargo').fill('cork\nsalt\n');
  assert.match(await use(), /Lisbon and back: 2160 miles in 288 hours, carrying cork and salt\.[^]*"hours": 288/);

  await timeline.getByText('result tools/call plan_voyage').waitFor();
  assert.match(await timeline.innerText(), /tools\/call plan_voyage[^]*POST \/mcp\s+200\s+[\d.]+ m?s/);
  await timeline.getByText('tools/call plan_voyage', { exact: true }).click();
  await timeline.getByText('"knots": 7.5').waitFor();
});

test('arguments move between the form and JSON, and none is lost or changed', async (t) => {
  const { panel, button, use } = await connected(t, 'Plan a voyage');
  const json = panel.getByLabel('Arguments as JSON');
  await panel.getByLabel('destination').selectOption('Dublin');
  await button('JSON').click();
  assert.deepEqual(JSON.parse(await json.inputValue()), { destination: 'Dublin', knots: 12, round_trip: false });

  const refusals = [
    ['{"knots":', 'Call tool', /JSON/],
    ['[]', 'Call tool', /must be an object/],
    ['{"crew":3}', 'Form', /cannot show this value of "crew"/],
  ];
  for (const [text, name, reason] of refusals) {
    await json.fill(text);
    await button(name).click();
    await panel.getByRole('alert').getByText(reason).waitFor();
    assert.equal(await json.inputValue(), text);
  }
  await json.fill('{"destination":"Bergen","knots":10}');
  assert.match(await use(), /Bergen: 420 miles in 42 hours/);
  await button('Form').click();
  assert.equal(await panel.getByLabel('knots').inputValue(), '10');
});

test('a call shows its progress, and can be cancelled', async (t) => {
  const { panel, result, timeline, button, use } = await connected(t, 'Load cargo');
  await panel.getByLabel('crates', { exact: true }).fill('1000');
  await button('Call tool').click();
  await result.getByText(/Crate \d+ is aboard/).waitFor();
  assert.equal(await result.getByRole('progressbar').getAttribute('max'), '1000');
  await button('Cancel').click();
  await result.getByText('Cancelled').waitFor();
  await timeline.getByText('cancelled').waitFor();

  await panel.getByLabel('crates', { exact: true }).fill('1');
  assert.match(await use(), /All 1 crates are aboard/);
});

test('an elicitation is answered, declined and dismissed', async (t) => {
  const { page, dialog, result, button } = await connected(t, 'Quote a berth');
  async function quote(answer, outcome) {
    await button('Call tool').click();
    await dialog.getByText('Which vessel, and for how long?').waitFor();
    await answer();
    await result.getByText(outcome).waitFor();
  }
  await quote(() => button('Decline').click(), 'No quote, then.');
  await quote(async () => {
    await dialog.getByLabel('Vessel name').fill('Petrel');
    await dialog.getByLabel('Nights').fill('3');
    await button('Send').click();
  }, 'A berth for Petrel costs 105 euros.');
  await quote(() => page.keyboard.press('Escape'), 'No quote, then.');
});

test('images, errors, resources and prompts are shown', async (t) => {
  const { panel, result, choose, use } = await connected(t, 'Hoist a flag');
  await use();
  assert.equal(await result.getByRole('img').evaluate((image) => image.decode().then(() => image.naturalWidth)), 240);
  await choose('Run aground');
  assert.match(await use('Failed'), /The keel is in the sand/);

  await choose('Resources');
  await choose('harbour://logbook');
  assert.match(await use(), /No entries yet/);
  await choose('harbour://ports/{name}');
  await panel.getByLabel('name').fill('Bergen');
  assert.match(await use(), /"miles":420/);
  await panel.getByLabel('name').fill('Atlantis');
  assert.match(await use('Failed'), /no port called Atlantis[^]*JSON-RPC error/);

  await choose('Prompts');
  await panel.getByLabel('destination').fill('Lisbon');
  assert.match(await use(), /user\s+Plan a passage to Lisbon in summer/);
});

test('the keyboard alone connects, chooses, calls and answers', async (t) => {
  const { page, panel, result, dialog, button } = await visit(t, site);
  const hasFocus = (target) => target.evaluate((element) => element === document.activeElement);
  async function tabTo(target) {
    for (let presses = 0; !(await hasFocus(target)); presses++) {
      assert.ok(presses < 12, `Tab does not reach ${target}`);
      await page.keyboard.press('Tab');
    }
  }
  await tabTo(page.getByLabel('Server URL'));
  await page.keyboard.press('Enter');
  await tabTo(page.getByRole('tab', { name: 'Plan a voyage' }));
  for (const key of ['End', 'ArrowUp', 'ArrowUp', 'ArrowUp']) await page.keyboard.press(key);
  await panel.getByRole('heading', { name: 'Quote a berth' }).waitFor();
  await tabTo(button('Call tool'));
  await page.keyboard.press('Enter');
  await dialog.waitFor();
  await page.keyboard.type('Tern\n');
  await result.getByText('A berth for Tern costs 70 euros.').waitFor();
  assert.ok(await hasFocus(button('Call tool')));
});

test('it fits a narrow screen, and follows the colour scheme', async (t) => {
  const { page, button, use } = await connected(t, 'Hoist a flag');
  await page.setViewportSize({ width: 320, height: 640 });
  await button('Options').click();
  await use();
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  for (const [colorScheme, colour] of Object.entries({ light: 'rgb(255, 255, 255)', dark: 'rgb(20, 25, 29)' })) {
    await page.emulateMedia({ colorScheme });
    assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), colour);
  }
});

test('the copied configuration runs the command, and holds no secret', async (t) => {
  const { page, dialog, button, connect } = await visit(t, site);
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await button('Options').click();
  await page.getByLabel('Headers').fill('X-Api-Key: hunter2');
  await page.getByLabel('OAuth client ID').fill('mine');
  await page.getByLabel('OAuth scopes').fill('a b');
  await connect();
  await button('Client configuration').click();
  await button('Copy').click();
  await dialog.getByText('Copied.').waitFor();
  const [redirectUri] = (await dialog.innerText()).match(/http:\/\/localhost\S+/);
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  assert.doesNotMatch(copied, /hunter2/);

  const { command, args, env } = JSON.parse(copied).mcpServers.harbour;
  assert.equal(command, 'mcp-gangway');
  assert.equal(redirectUri, `http://${args[args.indexOf('--host') + 1]}:${args[1]}/oauth/callback`);
  assert.deepEqual(Object.keys(env), ['MCP_X_API_KEY']);
  const params = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
  const input = `${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params })}\n`;
  const { stdout, stderr } = await finish(t, process.execPath, [CLI, ...args], {
    input,
    env: { ...env, HOME: scratch(t) },
  });
  assert.match(stdout, /"name":"harbour"/, stderr);
});

async function answerSignIn(popup, name) {
  await popup.getByLabel('Your name').fill(name);
  await popup.getByRole('button', { name: 'Allow' }).click();
  await until(() => popup.isClosed(), 'the sign-in window to close');
}

test('a sign-in lasts until signing out, in this tab only', async (t) => {
  const { page, button, connect, choose, use, openSignIn } = await visit(t, site);
  await page.getByRole('button', { name: 'Example with sign-in' }).click();
  await answerSignIn(await openSignIn(), 'ada');
  await choose('Who am I?');
  assert.match(await use(), /You are ada, with the scopes: harbour/);
  assert.equal(await page.evaluate(() => localStorage.length), 0);
  assert.match(await page.evaluate(() => JSON.stringify(sessionStorage)), /eyJ/);

  await page.reload();
  assert.equal(await page.getByLabel('Server URL').inputValue(), site.guarded);
  await button('Sign out').waitFor();
  await page.getByLabel('Server URL').fill(site.open);
  await page
    .getByRole('listitem')
    .filter({ hasText: site.guarded })
    .getByRole('button', { name: 'Sign out' })
    .waitFor();
  await connect(site.guarded);
  await choose('Who am I?');
  assert.match(await use(), /You are ada/);

  await button('Disconnect').click();
  await button('Sign out').click();
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(sessionStorage)), /eyJ/);
  await connect();
  await answerSignIn(await openSignIn(), 'grace');
  await choose('Who am I?');
  assert.match(await use(), /You are grace/);
});

test(
  'a slow sign-in ends with the real server, and a refused one with the reason',
  { concurrency: true },
  async (t) => {
    async function begin(t, isSlow) {
      const user = await visit(t, site);
      await user.connect(site.guarded);
      const popup = await user.openSignIn();
      // The bridge has given up waiting, and has answered in the server's name.
      if (isSlow) await user.timeline.getByText('result initialize').waitFor({ timeout: 120_000 });
      return { ...user, popup };
    }
    const refused = (isSlow) => async (t) => {
      const { page, popup } = await begin(t, isSlow);
      await popup.getByRole('button', { name: 'Deny' }).click();
      await popup.getByRole('heading', { name: 'Not signed in' }).waitFor();
      await page
        .getByRole('alert')
        .getByText(/You said no/)
        .waitFor();
    };
    await Promise.all([
      t.test('refused at once', refused(false)),
      t.test('refused slowly', refused(true)),
      t.test('allowed slowly', async (t) => {
        const { page, popup, choose, use } = await begin(t, true);
        await answerSignIn(popup, 'ada');
        await page.getByRole('heading', { name: 'Harbour' }).waitFor();
        await choose('Who am I?');
        assert.match(await use(), /You are ada/);
      }),
    ]);
  },
);

test('a port that is taken is named', async (t) => {
  const env = { ...process.env, PORT: new URL(site.url).port };
  const { code, stderr } = await finish(t, process.execPath, [at('www', 'serve.mjs')], { env });
  assert.equal(code, 1);
  assert.match(stderr, /EADDRINUSE.*Set PORT to a free port/);
});

test('a request that comes before the page is ready is answered', async (t) => {
  const port = await freePort();
  start(t, process.execPath, [at('www', 'serve.mjs')], { env: { ...process.env, PORT: port } });
  const isRefusal = (error) => assert.equal(error.cause?.code, 'ECONNREFUSED');
  const ask = () => fetch(`http://127.0.0.1:${port}/`, { signal: AbortSignal.timeout(60_000) }).catch(isRefusal);
  assert.equal((await until(ask, 'the port to open')).status, 200);
});

test('an address needs no scheme, and a second click or Enter does not disconnect', async (t) => {
  const { page, panel, timeline, button } = await visit(t, site);
  const address = page.getByLabel('Server URL');
  const typed = `localhost:${new URL(site.open).port}/mcp`;
  const twice = {
    click: () => button('Connect').dblclick(),
    'Enter in the field': async () => (await address.press('Enter'), page.keyboard.press('Enter')),
    'Enter on the button': async () => (await button('Connect').press('Enter'), page.keyboard.press('Enter')),
  };
  for (const [name, connect] of Object.entries(twice)) {
    await address.fill(typed);
    await connect();
    await panel.getByRole('heading', { name: 'Plan a voyage' }).waitFor();
    assert.equal(await address.inputValue(), `http://${typed}`, name);
    await button('Disconnect').dblclick();
    await timeline.getByText('Session closed').waitFor();
    await button('Connect').waitFor();
  }
});
