// The flags that set headers.
import { GangwayError, inCore, messageOf } from '../core/errors.ts';
import type { BridgeOptions } from '../core/types.ts';
import { parseHeaders } from '../generated/gangway.js';
import { load } from '../system/builtin.ts';
import { type Arguments, usageError } from './arguments.ts';
import type { FlagName } from './flags.ts';
import { decodeText, expand, readText, secretFromEnvironment } from './inputs.ts';

function parse(flag: FlagName, source: string, text: string): [string, string][] {
  let fields: Record<string, string>;
  try {
    fields = JSON.parse(inCore(() => parseHeaders(text)));
  } catch (error) {
    throw usageError(
      flag === 'header' ? `${source} is not of the form "Name: value".` : `${source}: ${messageOf(error)}.`,
    );
  }
  return Object.entries(fields).map(([name, value]) => [name, expand(flag, value)]);
}

/** Of two headers with one name, `--header` wins over a file, and the later over the earlier. */
export function fixedHeaders(args: Arguments): Record<string, string> {
  const token = secretFromEnvironment(args, 'bearer-env');
  const all = [
    ...args.all('header-file').flatMap((path) => parse('header-file', path, readText('header-file', path))),
    ...args.all('header').flatMap((text, index) => {
      const source = `--header number ${index + 1}`;
      if (/[\r\n]/.test(text.trim())) throw usageError(`${source} holds a line break.`);
      return parse('header', source, text);
    }),
  ];
  const byName = new Map(all.map((header) => [header[0].toLowerCase(), header]));
  if (token && byName.has('authorization')) throw usageError('--bearer-env excludes an Authorization header.');
  if (token) byName.set('authorization', ['Authorization', `Bearer ${token.replace(/^Bearer +/i, '')}`]);
  return Object.fromEntries(byName.values());
}

export function headerCommand(args: Arguments, url: string): BridgeOptions['getHeaders'] {
  const command = args.text('header-command');
  const timeout = args.duration('header-command-timeout') ?? 30_000;
  if (command === undefined) return undefined;
  return (signal) =>
    new Promise((resolve, reject) => {
      const env = { ...process.env, MCP_REMOTE_SERVER_URL: url };
      const options = { env, signal, timeout, killSignal: 'SIGKILL', encoding: 'buffer', windowsHide: true } as const;
      const child = load('node:child_process').exec(command, options, (error, stdout, stderr) => {
        const fail = (reason: string) => reject(new GangwayError('credential_failed', `--header-command ${reason}`));
        const said = stderr.toString().trim().split('\n').at(-1)?.slice(0, 200);
        if (error?.killed) return fail(`did not end within ${timeout / 1000} s (--header-command-timeout).`);
        if (error) return fail(`ended with ${error.signal ?? `status ${error.code}`}${said ? `: ${said}` : '.'}`);
        try {
          resolve(decodeText(stdout));
        } catch {
          fail('printed text that is not UTF-8.');
        }
      });
      child.stdin?.end();
    });
}
