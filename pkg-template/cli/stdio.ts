// The bridge between this process's stdio and a server.
import { constants } from 'node:os';
import { Connection, PIECE } from '../core/connection.ts';
import { say, type Target } from './target.ts';

/** How long a signalled bridge may take to finish a refresh and end its session. */
const LAST_WORDS_MS = 5000;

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

/** Resolves to the exit code. */
export async function relay({ platform, options, failed }: Target): Promise<number> {
  const { stdin, stdout } = process;
  let exitCode = 0;
  // One buffer serves every write, so large answers leave no garbage. Nothing follows until it is free again.
  const buffer = Buffer.allocUnsafeSlow(PIECE);
  let isBusy = false;
  const onWritten = () => {
    if (!isBusy || stdout.writableLength > 0) return;
    isBusy = false;
    connection.drained();
  };
  const write = (bytes: Uint8Array) => {
    buffer.set(bytes);
    stdout.write(buffer.subarray(0, bytes.length), onWritten);
    isBusy = stdout.writableLength > 0;
    return !isBusy;
  };
  const connection = new Connection(platform, options, { write, resume: () => stdin.resume() });
  stdin.on('data', (chunk: Buffer) => connection.send(chunk) || stdin.pause());
  stdin.on('end', () => connection.end()).on('error', () => connection.end());
  stdout.on('error', () => connection.abandon());
  onSignal((code) => {
    exitCode = code;
    connection.stop();
  });
  void failed?.then((error) => {
    exitCode = 1;
    say(error.message);
    connection.stop(error);
  });
  await connection.closed;
  return exitCode;
}
