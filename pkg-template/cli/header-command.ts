// Headers that a shell command prints.
import type { ExecException } from 'node:child_process';
import { GangwayError } from '../core/errors.ts';
import type { BridgeOptions } from '../core/types.ts';
import { load } from '../system/builtin.ts';
import { type Arguments, usageError } from './arguments.ts';
import { decodeText } from './inputs.ts';
import { warn } from './log.ts';

/** How long its output is waited for once it has ended, since an agent that it started may hold the pipe. */
const LAST_OUTPUT_MS = 500;

const failure = (reason: string) => new GangwayError('credential_failed', `--header-command ${reason}`);

function explain(error: ExecException, stderr: string, timeoutMs: number): string {
  if (error instanceof RangeError) return 'printed more than 1 MiB.';
  if (error.killed) return `did not end within ${timeoutMs / 1000} s (--header-command-timeout).`;
  // Its complaint is the cause, but may quote a credential that the core has never seen.
  const lastLine = stderr.trim().split('\n').at(-1) ?? '';
  const said = lastLine.replace(/(?<=bearer |basic )\S+|(?=[\w+=~-]*\d)[\w+=~-]{12,}|[\w+=~-]{24,}/gi, '[redacted]');
  return `ended with ${error.signal ?? `status ${error.code}`}${said ? `: ${said.slice(0, 200)}` : '.'}`;
}

/** Helpers print progress among their headers, which mcp-remote passes over too. */
function withoutChatter(text: string): string {
  const lines = text.split('\n').filter((line) => !/^\s*(#|$)/.test(line));
  const headers = lines.filter((line) => /^\s*[^\s:{"]+\s*:/.test(line));
  if (headers.length === 0 || headers.length === lines.length || text.trimStart().startsWith('{')) return text;
  warn(`Ignoring ${lines.length - headers.length} line(s) from --header-command that are not "Name: value".`);
  return headers.join('\n');
}

export function headerCommand(args: Arguments, url: string): BridgeOptions['getHeaders'] {
  const command = args.text('header-command');
  if (command === undefined) return undefined;
  const timeout = args.duration('header-command-timeout') ?? 30_000;
  if (!command.trim()) throw usageError('--header-command is empty.');
  const env = { ...process.env, MCP_REMOTE_SERVER_URL: url };
  return (signal) =>
    new Promise((resolve, reject) => {
      const options = { env, signal, timeout, killSignal: 'SIGKILL', encoding: 'buffer', windowsHide: true } as const;
      const child = load('node:child_process').exec(command, options, (error, stdout, stderr) => {
        if (error) return reject(failure(explain(error, stderr.toString(), timeout)));
        try {
          resolve(withoutChatter(decodeText(stdout)));
        } catch {
          reject(failure('printed text that is not UTF-8.'));
        }
      });
      child.stdin?.end();
      child.on('exit', () => setTimeout(() => child.stdio.forEach((pipe) => pipe?.destroy()), LAST_OUTPUT_MS));
    });
}
