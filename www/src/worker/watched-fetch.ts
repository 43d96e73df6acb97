// A `fetch` for the bridge that also tells the page what passed. The bridge itself quotes only the start of a failure.
import { createParser } from 'eventsource-parser';
import type { Fetch } from 'mcp-gangway';
import { asObject, asText, type JsonObject } from '../json.ts';
import type { Exchange, Report } from './messages.ts';
import { Secrets } from './secrets.ts';

const KEPT_CHARACTERS = 2 ** 20;
const PROBE_MS = 3000;

function parseMessage(text: string): JsonObject {
  try {
    return asObject(JSON.parse(text));
  } catch {
    return {};
  }
}

/** A browser never says why a request failed. One that needs no consent shows whether anyone is there. */
const isUp = (url: string) =>
  fetch(url, { method: 'HEAD', mode: 'no-cors', credentials: 'omit', signal: AbortSignal.timeout(PROBE_MS) }).then(
    () => true,
    () => false,
  );

/** Resolves to whether the body came whole. `take` returns false once it has had enough. */
async function readText(response: Response, take: (text: string) => boolean): Promise<boolean> {
  const [reader, decoder] = [response.body?.getReader(), new TextDecoder()];
  try {
    for (let next = await reader?.read(); next && !next.done; next = await reader?.read()) {
      if (take(decoder.decode(next.value, { stream: true }))) continue;
      reader?.cancel().catch(() => {});
      return false;
    }
    return true;
  } catch {
    return false;
  }
}

export function watchedFetch(serverUrl: string, report: (report: Report) => void): Fetch {
  const secrets = new Secrets();
  for (const value of new URL(serverUrl).searchParams.values()) secrets.add(value);

  function noteMessage(text: string): void {
    const { error, result } = parseMessage(text);
    const message = asText(asObject(error).message);
    if (message !== undefined) report({ type: 'serverError', message });
    const { serverInfo, protocolVersion } = asObject(result);
    if (serverInfo && protocolVersion) report({ type: 'initializeResult', result });
  }

  /** Resolves to what is shown of the body. */
  async function readBody(response: Response): Promise<string> {
    if (response.ok && response.headers.get('content-type')?.includes('text/event-stream')) {
      const parser = createParser({ onEvent: ({ data }) => noteMessage(data) });
      await readText(response, (text) => {
        parser.feed(text);
        return true;
      });
      return '';
    }
    let body = '';
    const isWhole = await readText(response, (text) => (body += text).length <= KEPT_CHARACTERS);
    if (!isWhole) return `${secrets.redactCut(body)}\n[The rest was not read.]`;
    noteMessage(body);
    return secrets.redact(body);
  }

  return async (url, init) => {
    const headers = new Headers(init.headers);
    const sent = init.body ? await new Response(init.body).text() : '';
    if (headers.get('content-type')?.includes('x-www-form-urlencoded')) secrets.addFromForm(sent);
    const message = parseMessage(sent);
    const { origin, pathname } = new URL(url);
    const request = {
      id: crypto.randomUUID(),
      method: init.method ?? 'GET',
      // A query may hold a key or a session id.
      url: origin + pathname,
      requestId: 'method' in message ? message.id : undefined,
      isMcp: 'jsonrpc' in message || !!headers.get('accept')?.includes('text/event-stream'),
      hasSession: headers.has('mcp-session-id'),
      requestHeaders: secrets.showRequestHeaders(headers),
    };
    const since = performance.now();
    const blank = () => ({ ...request, ms: performance.now() - since, responseHeaders: '', body: '', isOpen: false });

    const response = await fetch(url, init).catch(async (error: unknown) => {
      if (!init.signal?.aborted) {
        const exchange: Exchange = { ...blank(), status: (await isUp(request.url)) ? 'hidden' : 'unreachable' };
        report({ type: 'exchange', exchange });
      }
      throw error;
    });
    const responseHeaders = secrets.showResponseHeaders(response.headers);
    const isOpen = request.isMcp || !response.ok;
    const exchange: Exchange = { ...blank(), status: response.status, responseHeaders, isOpen };
    report({ type: 'exchange', exchange });
    if (isOpen) {
      void readBody(response.clone()).then((body) =>
        report({ type: 'exchange', exchange: { ...exchange, body, isOpen: false } }),
      );
    }
    return response;
  };
}
