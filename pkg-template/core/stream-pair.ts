import { Connection, PIECE } from './connection.ts';
import { GangwayError } from './errors.ts';
import type { Platform } from './platform.ts';
import type { Bridge, BridgeOptions } from './types.ts';

export async function createBridge(platform: Platform, options: BridgeOptions): Promise<Bridge> {
  await platform.load();
  const encoder = new TextEncoder();
  let output!: ReadableStreamDefaultController<Uint8Array>;
  let input!: WritableStreamDefaultController;
  let resume: (() => void) | undefined;
  let [isFull, isCancelled] = [false, false];

  const connection = new Connection(platform, options, {
    write(bytes) {
      output.enqueue(bytes.slice());
      isFull = (output.desiredSize ?? 0) <= 0;
      return !isFull;
    },
    resume: () => resume?.(),
  });
  const abandon = () => {
    connection.abandon();
    return connection.closed;
  };

  // An oversized message is never copied whole.
  async function sendInPieces(bytes: Uint8Array): Promise<void> {
    for (let start = 0; start < bytes.length; start += PIECE) {
      if (!connection.send(bytes.subarray(start, start + PIECE)))
        await new Promise<void>((resolve) => (resume = resolve));
    }
  }

  const readable = new ReadableStream<Uint8Array>(
    {
      start: (controller) => void (output = controller),
      pull() {
        if (isFull) connection.drained();
        isFull = false;
      },
      cancel() {
        isCancelled = true;
        return abandon();
      },
    },
    { highWaterMark: PIECE, size: (chunk) => chunk.length },
  );
  const writable = new WritableStream<Uint8Array | string>({
    start: (controller) => void (input = controller),
    write(chunk) {
      if (typeof chunk === 'string') return sendInPieces(encoder.encode(chunk));
      if (ArrayBuffer.isView(chunk)) return sendInPieces(chunk);
      void abandon();
      throw new TypeError('A bridge takes a Uint8Array or a string.');
    },
    close: () => connection.end(),
    abort: abandon,
  });

  const fail = (error: unknown) => {
    output.error(error);
    input.error(error);
  };
  connection.closed.then(() => {
    if (options.signal?.aborted) return fail(options.signal.reason);
    if (!isCancelled) output.close();
    input.error(new GangwayError('closed', 'The bridge has closed.'));
  }, fail);
  return { readable, writable };
}
