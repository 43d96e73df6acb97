import { type BodyReader, fetchClient } from '../../core/http.ts';
import type { Platform } from '../../core/platform.ts';
import { initSync } from '../../generated/gateway.js';
import module from './gateway.wasm';

const [FIRST_PIECE, LARGEST_PIECE] = [4 << 10, 256 << 10];

/** workerd's default reader takes a few KiB at a time. This one's buffer grows for as long as it is filled. */
export function inLargePieces(body: ReadableStream<Uint8Array>): BodyReader {
  const reader = body.getReader({ mode: 'byob' });
  let buffer = new ArrayBuffer(FIRST_PIECE);
  return {
    cancel: () => reader.cancel(),
    async read() {
      const { value, done } = await reader.read(new Uint8Array(buffer));
      if (done) return { done, value: undefined };
      const mayGrow = value.length === value.buffer.byteLength && value.length < LARGEST_PIECE;
      buffer = mayGrow ? new ArrayBuffer(4 * value.length) : value.buffer;
      return { done, value };
    },
  };
}

export const platform: Platform = {
  load: () => initSync({ module }),
  http: () => fetchClient((url, request) => fetch(url, request), undefined, inLargePieces),
  // Each read allocates this much. The default doubles the cost of a large answer, and more slows small ones.
  streamChunkSize: 32 << 10,
};
