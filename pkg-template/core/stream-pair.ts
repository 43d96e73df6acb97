import { Connection, PIECE } from './connection.ts';
import { GangwayError } from './errors.ts';
import type { Destination } from './launch.ts';
import { load, type Platform } from './platform.ts';
import type { Bridge } from './types.ts';

export async function createBridge(platform: Platform, options: Destination): Promise<Bridge> {
  await load(platform);
  const encoder = new TextEncoder();
  let output!: ReadableByteStreamController;
  let input!: WritableStreamDefaultController;
  let resume: (() => void) | undefined;
  let isFull = false;
  /** Why the bridge was ended without draining, if it was. */
  let interruption: { reason: unknown } | undefined;

  const connection = new Connection(platform, options, {
    write(bytes) {
      output.enqueue(bytes.slice());
      isFull = (output.desiredSize ?? 0) <= 0;
      return !isFull;
    },
    resume: () => resume?.(),
  });
  const interrupt = (reason: unknown) => {
    interruption ??= { reason };
    connection.abandon();
    return connection.closed;
  };

  // An oversized message is never copied whole. There is a promise only if the core has no room.
  function sendInPieces(bytes: Uint8Array): Promise<void> | undefined {
    for (let start = 0; start < bytes.length; start += PIECE) {
      if (connection.send(bytes.length > PIECE ? bytes.subarray(start, start + PIECE) : bytes)) continue;
      const room = new Promise<void>((resolve) => (resume = resolve));
      return room.then(() => sendInPieces(bytes.subarray(start + PIECE)));
    }
    return undefined;
  }

  const readable = new ReadableStream(
    {
      type: 'bytes',
      autoAllocateChunkSize: platform.streamChunkSize,
      start: (controller) => void (output = controller),
      pull() {
        if (!isFull) return;
        isFull = false;
        connection.drained();
      },
      cancel: (reason) => interrupt(reason ?? hasClosed()),
    },
    { highWaterMark: PIECE },
  );
  const writable = new WritableStream<Uint8Array | string>({
    start(controller) {
      input = controller;
      // `abort` is not called while a write waits for room.
      controller.signal.addEventListener('abort', () => void interrupt(controller.signal.reason));
    },
    write(chunk) {
      if (typeof chunk === 'string') return sendInPieces(encoder.encode(chunk));
      if (ArrayBuffer.isView(chunk) && chunk.BYTES_PER_ELEMENT === 1) return sendInPieces(chunk);
      const error = new TypeError('A bridge takes a Uint8Array or a string.');
      void interrupt(error);
      throw error;
    },
    close: () => connection.end(),
    abort: interrupt,
  });

  const fail = (error: unknown) => {
    output.error(error);
    input.error(error);
  };
  connection.closed.then(() => {
    if (interruption) return fail(interruption.reason);
    if (options.signal?.aborted) return fail(options.signal.reason);
    output.close();
    // A reader that brought its own buffer waits until it gets that back.
    output.byobRequest?.respond(0);
  }, fail);
  return { readable, writable };
}

const hasClosed = () => new GangwayError('closed', 'The bridge has closed.');
