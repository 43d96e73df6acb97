// All that goes to stderr.
import type { BridgeEvent, BridgeOptions, LogLevel } from '../core/types.ts';
import type { Arguments } from './arguments.ts';

/** Past this backlog nobody is reading, and the log is dropped rather than kept in memory. */
const UNREAD_BYTES = 4 << 20;

export function toStderr(text: string): void {
  if (process.stderr.writableLength < UNREAD_BYTES) process.stderr.write(text);
}

export const say = (text: string): void => toStderr(`mcp-gangway: ${text}\n`);

function describe(event: BridgeEvent): string {
  switch (event.type) {
    case 'http':
      return `${event.method} ${event.url}: ${event.status ?? event.error} in ${event.durationMs} ms`;
    case 'message': {
      // Arguments and results are the user's data, and stay out of the log.
      const outline = [event.message].flat().map(({ id, method, error }) => ({ id, method, error: error?.code }));
      return `${event.direction === 'toServer' ? '->' : '<-'} ${outline.map((each) => JSON.stringify(each)).join(' ')}`;
    }
    default:
      return `${event.type}: ${event.state}`;
  }
}

let shown: LogLevel[] = ['prompt', 'warn', 'info'];

export function startLogging(args: Arguments): void {
  if (args.has('silent')) shown = ['prompt'];
  if (args.has('debug')) shown = ['prompt', 'warn', 'info', 'debug'];
}

function log(level: LogLevel, text: string): void {
  if (shown.includes(level)) say(text);
}

export const warn = (text: string): void => log('warn', text);

export function logging(): Pick<BridgeOptions, 'log' | 'onEvent'> {
  return shown.includes('debug') ? { log, onEvent: (event) => log('debug', describe(event)) } : { log };
}
