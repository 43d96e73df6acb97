// Four loopback servers, each on its own origin: the page, two example servers, and an authorization server.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { getMimeType } from 'hono/utils/mime';
import { createApp } from '../../examples/server/app.mjs';
import { authorizationServer, SCOPE } from './authorization.mjs';
import { bundlePage, POLICY } from './bundle.mjs';

function pageApp(origin, files) {
  return new Hono().get('/:name?', (c) => {
    // Under another name, such as localhost, the example servers would refuse the page.
    if (new URL(c.req.url).origin !== origin) return c.redirect(origin);
    const name = c.req.param('name') ?? 'index.html';
    if (!files.has(name)) return c.notFound();
    return c.body(files.get(name), 200, {
      'Content-Type': getMimeType(name),
      'Content-Security-Policy': `${POLICY}; frame-ancestors 'none'`,
      // The example's sign-in page borrows the fonts.
      ...(name.endsWith('.woff2') && { 'Access-Control-Allow-Origin': '*' }),
      'X-Content-Type-Options': 'nosniff',
    });
  });
}

/** The servers must know each other's ports before they can be set up, so early requests wait for `mount`. */
async function listen(port = 0) {
  let mount;
  const listener = new Promise((resolve) => (mount = resolve));
  const server = createServer(async (request, response) => (await listener)(request, response));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return { origin: new URL(`http://127.0.0.1:${server.address().port}`).origin, mount };
}

export async function startSite(port) {
  const [page, open, guarded, authority] = await Promise.all([listen(port), listen(), listen(), listen()]);
  const [pageOrigin, issuer, audience] = [page.origin, authority.origin, `${guarded.origin}/mcp`];
  const examples = [
    { label: 'Example server', url: `${open.origin}/mcp` },
    { label: 'Example with sign-in', url: audience },
  ];
  const oauth = { issuer, jwksUrl: `${issuer}/jwks`, audience, scopes: [SCOPE] };
  page.mount(getRequestListener(pageApp(pageOrigin, await bundlePage(examples)).fetch));
  open.mount(getRequestListener(createApp({ pageOrigin }).fetch));
  guarded.mount(getRequestListener(createApp({ pageOrigin, oauth }).fetch));
  authority.mount(authorizationServer({ issuer, audience, pageOrigin }));
  return { origin: pageOrigin, examples };
}
