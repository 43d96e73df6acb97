// `tools` and `call`: from the command line to what the core carries out, and from its end to an exit code.
import { messageOf } from '../core/errors.ts';
import { type Destination, launch } from '../core/launch.ts';
import { startShell } from '../generated/gangway.js';
import type { Exit, ShellCommand } from '../generated/twins.ts';
import { load } from '../system/builtin.ts';
import { type Arguments, usageError } from './arguments.ts';
import { decodeText, fileText, readText } from './inputs.ts';
import { say } from './log.ts';
import { onSignal } from './stdio.ts';
import type { Target } from './target.ts';
import { ShellTerminal } from './terminal.ts';

const EXIT_CODES: Record<Exit, number> = {
  success: 0,
  failure: 1,
  usage: 2,
  signInNeeded: 3,
  unreachable: 4,
  toolError: 5,
};
const INTERRUPTION = 0;

export interface ShellRun {
  /** The words that name the server. */
  words: string[];
  /** Resolves to the exit code. */
  use(target: Target<Destination>): Promise<number>;
}

async function argumentsJson(args: Arguments): Promise<string | undefined> {
  const given = args.text('args');
  if (given?.startsWith('@')) return readText('args', given.slice(1));
  if (given !== '-') return given;
  const bytes = await load('node:stream/consumers').buffer(process.stdin);
  try {
    return decodeText(bytes);
  } catch {
    throw usageError('--args cannot read stdin: it is not UTF-8.');
  }
}

/** Made before the call, so that a folder which cannot be used costs no result. */
function saveFolder(args: Arguments): string | undefined {
  const [folder, fs] = [args.text('save'), load('node:fs')];
  if (folder === undefined) return undefined;
  if (args.has('json')) throw usageError('--save excludes --json, which prints binary content as it came.');
  try {
    fs.mkdirSync(folder, { recursive: true });
    fs.accessSync(folder, fs.constants.W_OK);
    return folder;
  } catch (error) {
    throw usageError(`--save cannot write to ${folder}: ${messageOf(error)}.`);
  }
}

async function carryOut(command: ShellCommand, terminal: ShellTerminal, target: Target<Destination>): Promise<number> {
  const { platform, options, server } = target;
  let isUp = !server;
  const cutShort = new Promise<number>((resolve) => {
    onSignal(resolve);
    void server?.failed.then(({ message }) => {
      say(message);
      resolve(isUp ? EXIT_CODES.failure : EXIT_CODES.unreachable);
    });
  });
  // The boot must not use up the time that the core allows for an answer.
  await Promise.race([server?.ready.then(() => (isUp = true)), cutShort]);
  if (!isUp) return cutShort;
  const driver = launch(platform, options, (launched) => startShell(launched, command, terminal));
  let exitCode: number | undefined;
  void cutShort.then((code) => {
    exitCode = code;
    driver.handler(INTERRUPTION).end();
  });
  const exit = (await driver.done) as Exit;
  if (exit === 'signInNeeded' && server?.advice) say(server.advice);
  return exitCode ?? EXIT_CODES[exit];
}

/** Reads all that the command line points to, before any server is started. */
export async function shell(name: 'tools' | 'call', args: Arguments, words: string[]): Promise<ShellRun> {
  const { isatty } = load('node:tty');
  const common = { asJson: args.has('json'), isAttended: isatty(0) || isatty(2), canAnswer: isatty(0) && isatty(2) };
  if (name === 'tools') {
    args.refuse(['args', 'save'], 'is for call');
    const command = { ...common, tool: undefined, pairs: [], arguments: undefined, expected: fileText(args, 'expect') };
    return { words, use: (target) => carryOut(command, new ShellTerminal(undefined), target) };
  }
  args.refuse(['expect'], 'is for tools');
  // The URL may have a callback port after it, as everywhere.
  const serverWords =
    args.command || args.has('config') ? 0 : /^\d+$/.test(words[1] ?? '') && /^[^=]+$/.test(words[2] ?? '') ? 2 : 1;
  const [tool, ...pairs] = words.slice(serverWords);
  if (!tool) throw usageError('Name a server and a tool, as in "call <url> <tool> NAME=VALUE".');
  const command = { ...common, tool, pairs, arguments: await argumentsJson(args), expected: undefined };
  const terminal = new ShellTerminal(saveFolder(args));
  return { words: words.slice(0, serverWords), use: (target) => carryOut(command, terminal, target) };
}
