// Why a request has no result. The server's error is shown as it came; the bridge's is put in the page's words.
import type { ReadonlySignal } from '@preact/signals';
import { asObject, asText, type JsonObject } from './json.ts';
import type { Exchange } from './worker/messages.ts';

export type LiveExchange = ReadonlySignal<Exchange>;

export class RequestError extends Error {
  /** The HTTP exchange that carried the request, whose body may still be arriving. */
  readonly exchange: LiveExchange | undefined;

  constructor(message: string, exchange: LiveExchange | undefined) {
    super(message);
    this.exchange = exchange;
  }
}

export class ServerError extends RequestError {
  readonly error: JsonObject;

  constructor(error: JsonObject, exchange: LiveExchange | undefined) {
    super(asText(error.message) ?? 'The error has no message.', exchange);
    this.error = error;
  }
}

/** Origins that have let this page read a response. */
const consenting = new Set<string>();

export function noteExchange({ url, status }: Exchange): void {
  if (typeof status === 'number') consenting.add(new URL(url).origin);
}

function explain(
  code: string,
  message: string,
  exchange: Exchange | undefined,
): { message: string; needsCors?: boolean } {
  if (!exchange) return { message };
  // The bridge would quote the start of the body, which the page shows whole.
  if (code === 'http_status' && Number(exchange.status) >= 500) {
    return { message: `The server answered with HTTP ${exchange.status}, and without a JSON-RPC reply.` };
  }
  const { origin } = new URL(exchange.url);
  const hasConsented = consenting.has(origin);
  switch (exchange.status) {
    case 'unreachable':
      return {
        message: hasConsented
          ? `${origin} no longer answers. Check that the server is still running.`
          : `${origin} could not be reached. Check that the server is running and that the address is right.`,
        // Cross-Origin-Resource-Policy, or a permission for the local network, makes a live server look the same.
        needsCors: !hasConsented,
      };
    case 'hidden':
      return {
        message: hasConsented
          ? `${origin} is up, but this request broke off or the browser hid the response, so it may have run. ` +
            'Error responses often lack the headers that the others have.'
          : `${origin} is up, but does not allow this page to call it (CORS).`,
        needsCors: true,
      };
    case 401:
      return { message: `${message} If the server takes a token, add “Authorization: Bearer …” under Options.` };
    default:
      return { message };
  }
}

export class BridgeError extends RequestError {
  readonly code: string;
  readonly needsCors: boolean;

  constructor(error: JsonObject, exchange: LiveExchange | undefined) {
    const code = String(asObject(error.data).code);
    const { message, needsCors } = explain(code, String(error.message), exchange?.peek());
    super(message, exchange);
    // The bridge cannot tell an outage from a refusal, and calls both `cors`.
    this.code = exchange?.peek().status === 'unreachable' ? 'connection_lost' : code;
    this.needsCors = needsCors ?? code === 'cors';
  }
}
