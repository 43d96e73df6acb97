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

export function logging(args: Arguments): Pick<BridgeOptions, 'log' | 'onEvent'> {
  if (args.has('debug')) return { log: (_, text) => say(text), onEvent: (event) => say(describe(event)) };
  const shown: LogLevel[] = args.has('silent') ? ['prompt'] : ['prompt', 'warn', 'info'];
  return { log: (level, text) => void (shown.includes(level) && say(text)) };
}
