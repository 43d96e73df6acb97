// Serves this page, the package and the example server from one origin: `node browser/serve.mjs`.
import { fileURLToPath } from 'node:url';
import { serve } from '@hono/node-server';
import { serveStatic } from '@hono/node-server/serve-static';
import { Hono } from 'hono';
import { createApp } from '../server/app.mjs';

const folderOf = (url) => fileURLToPath(new URL('.', url));
const port = Number(process.env.PORT ?? 3000);
const pageOrigin = `http://127.0.0.1:${port}`;

const rewriteRequestPath = (path) => path.replace('/mcp-gangway', '');
const app = new Hono()
  .get('/mcp-gangway/*', serveStatic({ root: folderOf(import.meta.resolve('mcp-gangway')), rewriteRequestPath }))
  .get('*', serveStatic({ root: folderOf(import.meta.url) }))
  .route('/', createApp({ pageOrigin }));

serve({ fetch: app.fetch, hostname: '127.0.0.1', port }, () => console.log(`Open ${pageOrigin}`));
