// The bridge, off the page's thread. One worker serves one connection, and ends with it.
import { connectPort, popupSignIn, type Store } from 'mcp-gangway';
import type { Report, Start, ToWorker } from './messages.ts';
import { watchedFetch } from './watched-fetch.ts';

const OPTION_NAMES = {
  url: 'address',
  headers: '“Headers” under Options',
  'oauth.client': '“OAuth client ID” under Options',
  'oauth.scope': '“OAuth scopes” under Options',
};

const outbox: Report[] = [];
const flush = () => postMessage(outbox.splice(0));

/** Reports go in batches, so that a flood costs the page few renderings. */
function report(report: Report): void {
  if (outbox.push(report) === 1) setTimeout(flush);
}

const port = Object.assign(new EventTarget(), {
  postMessage: (text: unknown) => report({ type: 'message', text: String(text) }),
});
const closing = new AbortController();

function mirroredStore(records: Map<string, string | undefined>): Store {
  return {
    get: (key) => records.get(key),
    set(key, record) {
      records.set(key, record);
      report({ type: 'stored', key, record });
    },
    delete(key) {
      records.delete(key);
      report({ type: 'stored', key });
    },
  };
}

async function serve({ target: { url, headers, clientId, scope }, records }: Start): Promise<void> {
  const connection = await connectPort(port, {
    url,
    headers,
    oauth: {
      // A popup needs a click, so the page shows a button when it hears that a sign-in is waiting.
      userAgent: popupSignIn({ redirectUri: 'signed-in.html', open() {} }),
      ...(clientId && { client: { client_id: clientId } }),
      ...(scope && { scope }),
    },
    store: mirroredStore(new Map(Object.entries(records))),
    fetch: watchedFetch(url, report),
    optionNames: OPTION_NAMES,
    onEvent(event) {
      if (event.type === 'session' || event.type === 'signIn') report(event);
    },
    signal: closing.signal,
  });
  await connection.closed;
}

addEventListener('message', async ({ data }: MessageEvent<ToWorker>) => {
  if (data.type === 'close') return closing.abort();
  if (data.type === 'send') return void port.dispatchEvent(new MessageEvent('message', { data: data.text }));
  await serve(data).catch((error: Error) => report({ type: 'failed', message: error.message }));
  flush();
  close();
});
