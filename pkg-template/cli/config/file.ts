// From --config to the servers that it names. A mistake in one entry costs only that entry.
import { homedir } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
import { messageOf } from '../../core/errors.ts';
import { isObject, Roster } from '../../core/roster.ts';
import type { Terminal } from '../../system/browser.ts';
import { type Arguments, usageError } from '../arguments.ts';
import { type FlagName, OWN_SERVER_FLAGS } from '../flags.ts';
import { readText } from '../inputs.ts';
import { log, logging, warn, withHeading } from '../log.ts';
import { asOneLine } from '../log-file.ts';
import type { Target } from '../target.ts';
import { withEnvironment } from '../variables.ts';
import { commandLineOf, commandTarget, environmentOf } from './command-entry.ts';
import { urlOf, urlTarget } from './url-entry.ts';

/** The flags that mean the same for every server. An entry's own choice comes first. */
const SHARED_FLAGS: FlagName[] = [
  'transport',
  'protocol',
  'allow-http',
  'ca-file',
  'enable-proxy',
  'ipv4',
  'disable-http2',
  'disable-cookies',
  'connect-timeout',
  'headers-timeout',
  'body-timeout',
  'keep-alive',
  'ping-interval',
  'max-message-size',
  'read-only',
  'dpop',
  'no-browser',
  'host',
  'bind-host',
  'auth-timeout',
  'auth-success-url',
  'store',
  'device-code',
];

export interface Entry {
  name: string;
  /** Throws what is wrong with the entry. */
  target(terminal?: Terminal): Target;
  /** Its `prefix` field, which only the router takes. */
  prefix: unknown;
  /** Names the file and the entry in what was thrown. */
  describe(mistake: unknown): string;
}

/** What editors fill in for a project's file, which lies in a folder such as `.vscode`. */
function editorVariables(path: string): Record<string, string> {
  const folder = dirname(resolve(path));
  return { userHome: homedir(), workspaceFolder: basename(folder).startsWith('.') ? dirname(folder) : folder };
}

const wordOf = (value: unknown) => String(value).trim().toLowerCase();

function entryOf(args: Arguments, path: string, [name, fields]: [string, unknown]): Entry[] {
  const where = `${path}, entry ${asOneLine(JSON.stringify(name).slice(0, 100))}`;
  const describe = (mistake: unknown) => `${where}: ${messageOf(mistake)}`;
  const given = isObject(fields) ? fields : {};
  if (wordOf(given.disabled) === 'true' || wordOf(given.enabled) === 'false') return [];
  const line = urlOf(given) === undefined ? commandLineOf(given) : undefined;
  if (line === 'another program')
    log('info', `${where} is left out: it runs a local program, which its client must start.`);
  if (typeof line === 'string') return [];

  function target(terminal?: Terminal): Target {
    if (!isObject(fields)) throw usageError('It must be an object, with a "url".');
    const unclear = ['disabled', 'enabled'].find(
      (field) => !/^(true|false|null|undefined)$/.test(wordOf(fields[field])),
    );
    if (unclear) throw usageError(`"${unclear}" must be true or false.`);
    const context = { shared: args.inOrder(SHARED_FLAGS), terminal };
    const build = () => (line ? commandTarget(line as string[], context) : urlTarget(fields, context));
    const inOwnEnvironment = () => withEnvironment(environmentOf(fields, path), build);
    return withHeading(where, () => withEnvironment(editorVariables(path), inOwnEnvironment));
  }
  return [{ name, target, prefix: given.prefix, describe }];
}

export async function entriesOf(args: Arguments, path: string): Promise<Entry[]> {
  if (args.command) throw usageError('--config excludes a command after --.');
  args.refuse(
    OWN_SERVER_FLAGS.filter((name) => !SHARED_FLAGS.includes(name)),
    "is for one server: put it in that server's entry",
  );
  args.inOrder(SHARED_FLAGS);
  const [text, { listedIn }] = [readText('config', path), await import('./listed.ts')];
  let listed: [string, unknown][];
  try {
    listed = listedIn(text);
  } catch (error) {
    throw usageError(
      `--config cannot use ${path}: ${error instanceof RangeError ? 'it is nested too deeply' : messageOf(error)}.`,
    );
  }
  const latest = new Map(listed);
  for (const [name] of listed.filter(([name, fields]) => latest.get(name) !== fields))
    warn(`${path} has two entries ${asOneLine(JSON.stringify(name).slice(0, 100))}. The later is used.`);
  const entries = [...latest].flatMap((entry) => entryOf(args, path, entry));
  if (entries.length === 0) throw usageError(`${path} lists no remote server that is enabled.`);
  return entries;
}

export function rosterFor(entries: Entry[]): Roster {
  const members = entries.map(({ name, target, prefix, describe }) => ({
    name,
    resolve() {
      const { platform, options } = target();
      return { platform, options: { ...options, prefix: prefix as string | undefined } };
    },
    onMistake(mistake: unknown) {
      log('error', describe(mistake));
      return describe(mistake);
    },
  }));
  return new Roster(members, logging());
}
