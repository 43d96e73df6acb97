// An entry that is a command line of mcp-remote or mcp-gangway. Its arguments are read, and nothing is run.
import { dirname, resolve } from 'node:path';
import { isObject } from '../../core/roster.ts';
import type { Terminal } from '../../system/browser.ts';
import { load } from '../../system/builtin.ts';
import { stateFolder } from '../../system/state-folder.ts';
import { Arguments, firstWordOf, isConfigFlag, usageError } from '../arguments.ts';
import { readText } from '../inputs.ts';
import { argumentsOf, splitLine } from '../launchers.ts';
import { warn } from '../log.ts';
import { storeOf } from '../oauth.ts';
import { remoteTarget, type Target } from '../target.ts';
import { expand } from '../variables.ts';

export interface Context {
  /** The flags beside --config. */
  shared: Arguments['flags'];
  terminal: Terminal | undefined;
}

const BRIDGES = ['mcp-remote', 'mcp-gangway'];
/** One process has one value of each, whatever an entry says. */
const FOR_THE_PROCESS = /^((https?|all|no)_proxy|node_options|node_tls_reject_unauthorized)$/i;

/** The bridge's arguments. `undefined` if there is no command, and `itself` for the entry that starts this one. */
export function commandLineOf(fields: Record<string, unknown>): string[] | 'another program' | 'itself' | undefined {
  if (fields.command === undefined) return undefined;
  const { all } = splitLine(BRIDGES, [fields.command, fields.args ?? []].flat().map(String));
  const words = argumentsOf(BRIDGES, all);
  if (words?.some(isConfigFlag)) return 'itself';
  return !words || firstWordOf(words) === 'run' ? 'another program' : words;
}

/** The variables that the entry sets for itself. */
export function environmentOf(
  { env = {}, envFile }: Record<string, unknown>,
  configPath: string,
): Record<string, string> {
  if (env !== null && !isObject(env)) throw usageError('"env" must be an object.');
  const path = typeof envFile === 'string' ? resolve(dirname(configPath), expand('"envFile"', envFile)) : undefined;
  const filed = path ? load('node:util').parseEnv(readText('config', path)) : {};
  const own = Object.entries(env ?? {}).map(([name, value]) => [name, expand(`"env.${name}"`, String(value ?? ''))]);
  const all: Record<string, string> = { ...filed, ...Object.fromEntries(own) };
  for (const name of Object.keys(all).filter((name) => FOR_THE_PROCESS.test(name) && all[name] !== process.env[name]))
    warn(`${name} has no effect in one entry. Set it where mcp-gangway is started.`);
  return all;
}

/** Node read this variable at its start, before any entry could set it. */
const certificatesAtStart = process.env.NODE_EXTRA_CA_CERTS;

/** What `mcp-gangway` would do with these arguments alone, in the entry's environment. */
export function targetFor(args: Arguments, words: string[], { shared, terminal }: Context): Target {
  const certificates = process.env.NODE_EXTRA_CA_CERTS;
  if (certificates && certificates !== certificatesAtStart) args.inherit([['ca-file', certificates]]);
  // A sign-in that an entry turns off must not be asked for by a flag that is meant for the others.
  args.inherit(shared.filter(([name]) => name !== 'device-code' || !args.has('no-oauth')));
  const target = remoteTarget(args, words, terminal);
  return { ...target, options: { ...target.options, store: storeOf(args, stateFolder()) } };
}

export function commandTarget(words: string[], context: Context): Target {
  const args = new Arguments(words);
  // The log is the whole process's.
  args.inOrder(['debug', 'silent', 'log-file']);
  const target = targetFor(args, args.words, context);
  args.ignored().forEach(warn);
  return target;
}
