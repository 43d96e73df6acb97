// Undoes a body's content codings.
import type { Transform } from 'node:stream';
import { GangwayError } from '../../core/errors.ts';
import type { HttpHandler } from '../../core/http.ts';
import { load } from '../builtin.ts';

/** More layers than this are an attack on memory. */
const MOST_CODINGS = 5;

/** Node has had Zstandard since 22.15. It is never asked for, yet some servers send it. */
type Zlib = typeof import('node:zlib') & { createZstdDecompress?(): Transform };

/** Takes a body's bytes. */
export type Sink = Pick<HttpHandler, 'chunk' | 'end' | 'fail'>;

/** In the order in which they were applied. Other values, such as a charset, are mistakes for "none". */
export function codingsIn(headerLines: string): string[] {
  if (!/content-encoding\n/i.test(headerLines)) return [];
  return [...headerLines.matchAll(/^content-encoding\n(.*)/gim)]
    .flatMap(([, value = '']) => value.toLowerCase().split(','))
    .map((coding) => coding.trim().replace(/^x-/, ''))
    .filter((coding) => ['gzip', 'deflate', 'br', 'zstd'].includes(coding));
}

/** As in browsers, a body may lack its trailer. HTTP's own framing tells if it was cut. */
function decompressor(coding: string, firstByte: number): Transform | undefined {
  const zlib: Zlib = load('node:zlib');
  const { BROTLI_OPERATION_FLUSH, Z_SYNC_FLUSH } = zlib.constants;
  if (coding === 'zstd') return zlib.createZstdDecompress?.();
  if (coding === 'br') return zlib.createBrotliDecompress({ finishFlush: BROTLI_OPERATION_FLUSH });
  // "deflate" should have zlib's header, and may have gzip's or none (RFC 9110, 8.4.1.2).
  const isRaw = coding === 'deflate' && (firstByte & 0x0f) !== 8 && firstByte !== 0x1f;
  return (isRaw ? zlib.createInflateRaw : zlib.createUnzip)({ finishFlush: Z_SYNC_FLUSH });
}

/** Decodes one coding on the way to `next`. A failure is passed on after all that came before it. */
export class Decoder implements Sink {
  readonly #coding: string;
  readonly #next: Sink;
  readonly #resumeSource: () => void;
  #stream: Transform | undefined;
  #finish = () => this.#next.end();

  constructor(coding: string, next: Sink, resumeSource: () => void) {
    this.#coding = coding;
    this.#next = next;
    this.#resumeSource = resumeSource;
  }

  chunk(bytes: Uint8Array): boolean {
    if (bytes.length === 0) return true;
    this.#stream ??= this.#open(bytes[0]!);
    return this.#stream?.write(bytes) ?? true;
  }

  end(): void {
    if (this.#stream) this.#stream.end();
    else this.#finish();
  }

  fail(error: unknown): void {
    this.#finish = () => this.#next.fail(error);
    this.end();
  }

  resume(): void {
    this.#stream?.resume();
  }

  destroy(): void {
    this.#stream?.destroy();
  }

  #open(firstByte: number): Transform | undefined {
    const broken = (reason: string) =>
      this.#next.fail(new GangwayError('bad_response', `Its ${this.#coding} encoding ${reason}.`));
    const stream = decompressor(this.#coding, firstByte);
    if (!stream) broken('was not asked for, and takes Node 22.15 or later');
    return stream
      ?.on('data', (bytes: Buffer) => this.#next.chunk(bytes) || stream.pause())
      .on('drain', this.#resumeSource)
      .on('end', () => this.#finish())
      .on('error', (error) => broken(`is broken (${error.message})`));
  }
}

/** The decoders between a body and `last`, the one that takes the body first. */
export function decodersFor(codings: string[], last: Sink, resumeBody: () => void): Decoder[] {
  if (codings.length > MOST_CODINGS) {
    last.fail(new GangwayError('bad_response', `It is encoded more than ${MOST_CODINGS} times.`));
    return [];
  }
  const decoders: Decoder[] = [];
  for (const [index, coding] of codings.entries()) {
    const resumeSource = index === codings.length - 1 ? resumeBody : () => decoders.at(-index - 2)?.resume();
    decoders.unshift(new Decoder(coding, decoders[0] ?? last, resumeSource));
  }
  return decoders;
}
