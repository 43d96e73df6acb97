import { readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { serve } from './basics.mjs';

const TYPES = {
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.wasm': 'application/wasm',
  '.html': 'text/html',
};

/** Serves a folder on loopback. `served` collects the files that were asked for. */
export async function serveFolder(t, folder) {
  const served = new Set();
  const { origin } = await serve(t, async (request, response) => {
    const path = join(folder, new URL(request.url, 'http://site').pathname.replace(/\/$/, '/index.html'));
    const body = await readFile(path).catch(() => undefined);
    if (!body) return response.writeHead(404).end();
    served.add(path);
    response.writeHead(200, { 'content-type': TYPES[extname(path)] ?? 'text/plain' }).end(body);
  });
  return { origin, served };
}
