// The bridge, off the page's thread. One worker serves one connection, and ends with it.
import { connectPort, popupSignIn, type Store } from 'mcp-gangway';
import type { FromWorker, Start, ToWorker } from './worker-messages.ts';

const tell = (message: FromWorker) => postMessage(message);
const closing = new AbortController();

function mirroredStore(records: Map<string, string | undefined>): Store {
  return {
    get: (key) => records.get(key),
    set(key, record) {
      records.set(key, record);
      tell({ type: 'stored', key, record });
    },
    delete(key) {
      records.delete(key);
      tell({ type: 'stored', key });
    },
  };
}

async function serve(port: MessagePort, { target: { url, headers, clientId, scope }, records }: Start): Promise<void> {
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
    onEvent: tell,
    signal: closing.signal,
  });
  tell({ type: 'ready' });
  await connection.closed;
}

addEventListener('message', ({ data, ports: [port] }: MessageEvent<ToWorker>) => {
  if (data === 'close') return closing.abort();
  serve(port!, data)
    .catch((error: Error) => tell({ type: 'failed', message: error.message }))
    .finally(() => close());
});
