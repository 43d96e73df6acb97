// A server command: started, waited for, and watched.
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { GangwayError } from '../core/errors.ts';
import type { Order } from './keeper.ts';
import { startTree } from './process-tree.ts';

const POLL_MS = 5;
const TAIL_CHARACTERS = 2000;
const TAIL_LINES = 10;

function accepts(port: number, host: string): Promise<void> {
  return new Promise((resolve, reject) => {
    const socket = connect({ port, host }).on('error', reject);
    socket.on('connect', () => {
      // With nobody listening, a socket that happens to get this very port connects to itself.
      if (socket.localPort === port) reject(new Error('connected to itself'));
      else resolve();
      socket.destroy();
    });
  });
}

/** The loopback address on which something listens at `port`. */
export const findListener = (port: number): Promise<string | undefined> =>
  Promise.any(['127.0.0.1', '::1'].map((address) => accepts(port, address).then(() => address))).catch(() => undefined);

export interface Watch {
  port: number;
  readyTimeoutMs: number;
  /** What to do about a server that does not listen in time. */
  lateAdvice: string;
  onOutput: ((text: string) => void) | undefined;
}

export interface ServerProcess {
  /** Resolves to the address that it listens on, and never if it fails first. */
  ready: Promise<string>;
  /** Resolves if it ends by itself or does not listen in time. */
  failed: Promise<GangwayError>;
  stop(): Promise<void>;
}

export function startProcess(order: Order, { port, readyTimeoutMs, lateAdvice, onOutput }: Watch): ServerProcess {
  const tree = startTree(order);
  let tail = '';
  let isOver = false;
  for (const output of [tree.child.stdout, tree.child.stderr]) {
    output?.setEncoding('utf8').on('data', (text: string) => {
      tail = (tail + text).slice(-TAIL_CHARACTERS);
      onOutput?.(text);
    });
  }
  let fail!: (problem: string) => void;
  const failed = new Promise<GangwayError>((resolve) => {
    fail = (problem) => {
      const lines = stripVTControlCharacters(tail).trim().split(/\r?\n/).slice(-TAIL_LINES).join('\n');
      if (!isOver)
        resolve(new GangwayError('server_exited', `The server ${problem}.${lines && ` Its last output:\n${lines}`}`));
      isOver = true;
    };
  });
  tree.child.on('error', (error) => fail(`could not be started (${error.message})`));
  tree.child.on('exit', (code, signal) => {
    // Its last words may still be in the pipes, which a descendant can keep open for good.
    const report = () => fail(signal ? `was ended by ${signal}` : `exited with status ${code}`);
    tree.child.once('close', report);
    setTimeout(report, 200);
  });

  const ready = new Promise<string>((resolve) => {
    const deadline = performance.now() + readyTimeoutMs;
    const look = async (): Promise<void> => {
      const host = await findListener(port);
      if (host) return resolve(host);
      if (performance.now() > deadline)
        fail(`did not listen on port ${port} within ${readyTimeoutMs / 1000} s. ${lateAdvice}`);
      if (!isOver) void sleep(POLL_MS).then(look);
    };
    void look();
  });
  return {
    ready,
    failed,
    stop() {
      isOver = true;
      return tree.stop();
    },
  };
}
