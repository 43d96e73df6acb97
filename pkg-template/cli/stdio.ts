// The bridge between this process's stdio and a server.
import { constants } from 'node:os';
import { Connection, PIECE } from '../core/connection.ts';
import type { Destination } from '../core/launch.ts';
import { say, warn } from './log.ts';
import { FIRST_REQUEST_MS } from './start-error.ts';
import type { Target } from './target.ts';

/** How long a signalled bridge may take to finish a refresh and end its session. */
const LAST_WORDS_MS = 5000;
const READER_CHECK_MS = 1000;

/** Calls `stop` with an exit code at the first signal. A second one ends the process at once. */
export function onSignal(stop: (exitCode: number) => void): void {
  let hasStopped = false;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => {
      const exitCode = 128 + constants.signals[signal];
      if (hasStopped) process.exit(exitCode);
      hasStopped = true;
      setTimeout(() => process.exit(exitCode), LAST_WORDS_MS).unref();
      stop(exitCode);
    });
  }
}

export const untilSignal = (work: Promise<number>) => Promise.race([work, new Promise<number>(onSignal)]);

/** Resolves to the exit code. */
export async function relay({ platform, options, server }: Target<Destination>): Promise<number> {
  const { stdin, stdout } = process;
  let exitCode = 0;
  // One buffer serves every write, so large answers leave no garbage. Nothing follows until it is free again.
  const buffer = Buffer.allocUnsafeSlow(PIECE);
  let isBusy = false;
  // Counted here, because Bun's `writableLength` is always 0.
  let unfinished = 0;
  let onFlushed = () => connection.drained();
  const onWritten = () => {
    if (--unfinished > 0 || !isBusy) return;
    isBusy = false;
    onFlushed();
  };
  const write = (bytes: Uint8Array) => {
    buffer.set(bytes);
    unfinished++;
    isBusy = !stdout.write(buffer.subarray(0, bytes.length), onWritten) || stdout.writableLength > 0;
    return !isBusy;
  };
  const connection = new Connection(platform, options, { write, resume: () => stdin.resume() });
  stdin.on('data', (chunk: Buffer) => connection.send(chunk) || stdin.pause());
  stdin.on('end', () => connection.end()).on('error', () => connection.end());
  stdout.on('error', () => connection.abandon());
  // Only a write shows that the reader has gone. On Windows an empty one can read as the end of the stream.
  if (process.platform !== 'win32') setInterval(() => isBusy || write(new Uint8Array()), READER_CHECK_MS).unref();
  onSignal((code) => {
    exitCode = code;
    connection.stop();
  });
  if (server) {
    const hasSpoken = new Promise((resolve) => stdin.once('data', resolve));
    void server.failed.then(async (error) => {
      exitCode = 1;
      say(error.message);
      await Promise.race([hasSpoken, new Promise((resolve) => setTimeout(resolve, FIRST_REQUEST_MS))]);
      setImmediate(() => connection.stop(error));
    });
    void server.refused.then(() => server.advice && warn(server.advice));
  }
  await connection.closed;
  if (isBusy) await new Promise<void>((resolve) => (onFlushed = resolve));
  return exitCode;
}
