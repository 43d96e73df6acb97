// The HTTP port, and its implementation on `fetch`. Redirects, retries and credentials are the core's.
import { AdvisedError, type ErrorCode, GangwayError, messageOf } from './errors.ts';
import { tlsFailure } from './tls-errors.ts';
import type { Fetch } from './types.ts';

export interface HttpRequest {
  method: string;
  url: string;
  /** A line for each name, and one for its value. */
  headers: string;
  /** A view of the core's memory, valid only until `send` returns. */
  body: Uint8Array;
}

export interface HttpHandler {
  head(status: number, headers: string): void;
  /** Returns false to pause the body until `resume`. */
  chunk(bytes: Uint8Array): boolean;
  end(): void;
  fail(error: unknown): void;
}

export interface Exchange {
  resume(): void;
  abort(): void;
}

export interface HttpClient {
  send(request: HttpRequest, handler: HttpHandler): Exchange;
  close(): void;
  /** Runs a callback once the responses that have arrived together have all been reported. */
  afterBatch?(callback: () => void): void;
}

export function headerPairs(lines: string): [string, string][] {
  const parts = lines.split('\n');
  const pairs: [string, string][] = [];
  for (let index = 1; index < parts.length; index += 2) pairs.push([parts[index - 1]!, parts[index]!]);
  return pairs;
}

/** Runtimes take this form sooner than pairs. A name that repeats is joined, as `Headers` would. */
function headerFields(lines: string): Record<string, string> {
  const fields = new Map<string, string>();
  for (const [name, value] of headerPairs(lines))
    fields.set(name, fields.has(name) ? `${fields.get(name)}, ${value}` : value);
  return Object.fromEntries(fields);
}

export function headerLines(headers: Headers): string {
  let lines = '';
  headers.forEach((value, name) => (lines += `${name}\n${value}\n`));
  return lines;
}

/** What happened, and what to do about it. */
const FAILURES: Partial<Record<ErrorCode, [string, ...string[]]>> = {
  connection_failed: ['No connection could be made', 'Check that the server is running and the URL is right.'],
  dns_failed: ['The host name was not found', 'Check the URL and the network.'],
  tls_failed: ['TLS failed'],
  connection_lost: ['The connection broke'],
};

export function networkError(code: ErrorCode, detail: string): GangwayError {
  const [failure, ...advice] = FAILURES[code] ?? ['It failed'];
  return new AdvisedError(code, `${failure} (${detail}).`, ...advice);
}

/** An error with its causes, outermost first. */
function chainOf(error: unknown): Error[] {
  if (!(error instanceof Error)) return [];
  return [error, ...chainOf(error instanceof AggregateError ? error.errors[0] : error.cause)];
}

const SYSTEM_CODES: [RegExp, ErrorCode][] = [
  [/^(ENOTFOUND|EAI_[A-Z]+|DNSException)$/, 'dns_failed'],
  [/^(ECONNREFUSED|ConnectionRefused|FailedToOpenSocket|UND_ERR_CONNECT_TIMEOUT)$/, 'connection_failed'],
];

export const codesOf = (error: unknown): string[] =>
  chainOf(error).flatMap((each) => ('code' in each && typeof each.code === 'string' ? [each.code] : []));

/** The innermost cause, with its code. */
export function detailOf(error: unknown): string {
  const code = codesOf(error).at(-1);
  // The message of these is a line from OpenSSL's error queue.
  if (code === 'EPROTO' || code?.startsWith('ERR_SSL_')) return code;
  const detail = messageOf(chainOf(error).findLast(({ message }) => message) ?? error).trim();
  return code && !detail.includes(code) ? `${code}: ${detail}` : detail;
}

/** Names a failure by the codes that Node and Bun give it. `otherwise` is for all that have none. */
export function classify(error: unknown, otherwise: ErrorCode = 'connection_lost'): GangwayError {
  if (error instanceof GangwayError) return error;
  const codes = codesOf(error);
  const known = SYSTEM_CODES.find(([pattern]) => codes.some((code) => pattern.test(code)));
  return (
    codes.map((code) => tlsFailure(code)).findLast(Boolean) ?? networkError(known?.[1] ?? otherwise, detailOf(error))
  );
}

/** For a failure before any response. Of a body that breaks off, the core says this itself. */
export function unanswered(failure: GangwayError, method: string): GangwayError {
  if (failure instanceof AdvisedError && failure.code === 'connection_lost' && method === 'POST')
    return new AdvisedError(failure.code, `${failure.message} The request may have run.`, ...failure.advice);
  return failure;
}

export type BodyReader = Pick<ReadableStreamDefaultReader<Uint8Array>, 'read' | 'cancel'>;

/** Feeds a stream to a handler, as fast as the handler takes it. */
export class Pump {
  #wake: (() => void) | undefined;

  resume(): void {
    this.#wake?.();
  }

  async run(reader: BodyReader | undefined, handler: Pick<HttpHandler, 'chunk'>) {
    for (let next = await reader?.read(); next && !next.done; next = await reader?.read()) {
      if (!handler.chunk(next.value)) await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }
}

const SMALL_BODY = 32 * 1024;

/**
 * Whether a body can be taken in one piece, which spares the runtime a stream: a third of a call on Deno.
 * An encoded body may be of any size, and CORS hides the encoding.
 */
function isSmall(response: Response): boolean {
  const { headers } = response;
  return (
    Number(headers.get('content-length') ?? Infinity) <= SMALL_BODY &&
    !headers.has('content-encoding') &&
    response.type !== 'cors'
  );
}

/** `explain` names a failure that came before any response. */
export function fetchClient(
  fetch: Fetch,
  explain: (error: unknown, url: string) => GangwayError = (error) => classify(error),
  open: (body: ReadableStream<Uint8Array>) => BodyReader = (body) => body.getReader(),
): HttpClient {
  let last = { lines: '', fields: {} };
  const fieldsOf = (lines: string) =>
    (last = lines === last.lines ? last : { lines, fields: headerFields(lines) }).fields;
  return {
    send({ method, url, headers, body }, handler) {
      const controller = new AbortController();
      const pump = new Pump();
      const init: RequestInit = {
        method,
        headers: { ...fieldsOf(headers) },
        body: body.length > 0 ? body.slice() : null,
        redirect: 'manual',
        signal: controller.signal,
      };
      let reader: BodyReader | undefined;
      let hasResponse = false;
      const exchange = async () => {
        const response = await fetch(url, init);
        hasResponse = true;
        if (controller.signal.aborted) return response.body?.cancel();
        handler.head(response.status, headerLines(response.headers));
        if (isSmall(response)) handler.chunk(new Uint8Array(await response.arrayBuffer()));
        else if (response.body) await pump.run((reader = open(response.body)), handler);
        handler.end();
      };
      exchange().catch((error: unknown) =>
        handler.fail(hasResponse ? classify(error) : unanswered(explain(error, url), method)),
      );
      return {
        resume: () => pump.resume(),
        abort() {
          // A replaced `fetch` may have built its response without regard to the signal.
          reader?.cancel().catch(() => {});
          controller.abort();
          pump.resume();
        },
      };
    },
    close() {},
  };
}
