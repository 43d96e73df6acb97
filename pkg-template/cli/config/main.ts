// What the command and each subcommand do with --config.
import { homedir } from 'node:os';
import type { Terminal } from '../../system/browser.ts';
import { systemDefaults } from '../../system/defaults.ts';
import { socketClient } from '../../system/socket-client.ts';
import { type Arguments, usageError } from '../arguments.ts';
import { warn } from '../log.ts';
import { relay, untilSignal } from '../stdio.ts';
import { EACH_COMMANDS, forEachServer } from './commands.ts';
import { entriesOf, rosterFor } from './file.ts';

/** Resolves to the exit code. */
export async function withConfig(args: Arguments, asJson: boolean, terminal: Terminal | undefined): Promise<number> {
  const [first, ...rest] = args.words;
  const command = EACH_COMMANDS.find((each) => each === first);
  const run =
    first === 'tools' || first === 'call' ? await (await import('../shell.ts')).shell(first, args, rest) : undefined;
  if (run ? run.words.length > 0 : first !== undefined && !command)
    throw usageError('--config takes the place of a URL, and of run.');
  // No shell stands between a client and the command.
  const path = (args.text('config') ?? '').replace(/^~(?=[\\/])/, homedir);
  const entries = await entriesOf(args, path);
  args.ignored().forEach(warn);
  systemDefaults.load();
  if (command) return untilSignal(forEachServer(command, entries, { names: rest, asJson, terminal }));
  const target = { platform: { ...systemDefaults, http: () => socketClient({}) }, options: rosterFor(entries) };
  return run ? run.use(target) : relay(target);
}
