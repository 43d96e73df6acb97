// All that goes to stderr, and from there to the log file.
import type { BridgeEvent, BridgeOptions, LogLevel } from '../core/types.ts';
import type { Arguments } from './arguments.ts';
import { append } from './log-file.ts';

/** Past this backlog nobody is reading, and the log is dropped rather than kept in memory. */
const UNREAD_BYTES = 4 << 20;
/** Parsing a message can take dozens of times its length in memory. */
const LONGEST_OUTLINED = 1 << 20;

export function toStderr(text: string): void {
  if (process.stderr.writableLength < UNREAD_BYTES) process.stderr.write(text);
}

export const say = (text: string): void => toStderr(`mcp-gangway: ${text}\n`);

function describe(event: BridgeEvent): string {
  switch (event.type) {
    case 'http':
      return `${event.method} ${event.url}: ${event.status ?? event.error} in ${event.durationMs} ms`;
    case 'message': {
      const arrow = event.direction === 'toServer' ? '->' : '<-';
      if (event.length > LONGEST_OUTLINED) return `${arrow} a message of ${event.length} characters`;
      // Arguments and results are the user's data, and stay out of the log.
      const outline = [event.message].flat().map(({ id, method, error }) => ({ id, method, error: error?.code }));
      return `${arrow} ${outline.map((each) => JSON.stringify(each)).join(' ')}`;
    }
    default:
      return `${event.type}: ${event.state}`;
  }
}

/** An `error` ends the command. */
type Level = LogLevel | 'error';

let shown: Level[] = ['error', 'prompt', 'warn', 'info'];
let isDebugging = false;
/** Where entries are also kept. The usual file is looked for at the first of them, which most runs never have. */
let file: 'none' | 'usual' | { named: string } = 'none';
/** Tells apart the entries of the bridges that share the file. */
let subject = '';
let heading = '';

/** Before the flags are read, so that a mistake in them is kept too. */
export function keepLog(): void {
  file = 'usual';
}

export function startLogging(args: Arguments): void {
  isDebugging = args.has('debug');
  if (args.has('silent') && !isDebugging) shown = ['error', 'prompt'];
  if (isDebugging) keepLog();
  // These two leave nothing in the state folder. The flags are only looked at: `--store` may yet be without effect.
  if (args.command || args.flags.some(([name, value]) => name === 'store' && value === 'memory')) file = 'none';
  const named = args.text('log-file');
  if (named) file = { named };
}

export function hideWarnings(): void {
  shown = ['error'];
}

export function log(level: Level, text: string): void {
  if (level === 'debug' && !isDebugging) return;
  if (level === 'debug' || shown.includes(level)) say(text);
  if (file === 'none') return;
  const isKept = append(file === 'usual' ? undefined : file.named, level, subject + text);
  if (isKept || file === 'usual') return;
  say(`The log cannot be written to ${file.named}.`);
  file = 'none';
}

export const warn = (text: string): void => log('warn', heading + text);

/** Begins each warning that `work` gives with what it is about. */
export function withHeading<T>(about: string, work: () => T): T {
  heading = `${about}: `;
  try {
    return work();
  } finally {
    heading = '';
  }
}

export function setSubject(url: string): void {
  subject = URL.canParse(url) ? `${new URL(url).host}: ` : '';
}

export function logging(): Pick<BridgeOptions, 'log' | 'onEvent'> {
  const onEvent = (event: BridgeEvent) => log('debug', [event.server, describe(event)].filter(Boolean).join(': '));
  return isDebugging ? { log, onEvent } : { log };
}
