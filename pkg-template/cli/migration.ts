// From the flags of `migrate` to the bundle that does its work.
import { Arguments, usageError } from './arguments.ts';
import { hideWarnings, warn } from './log.ts';
import { remoteTarget, vet } from './target.ts';

function vetArguments(words: string[]): void {
  const args = new Arguments(words);
  vet(remoteTarget(args, args.words).options);
}

/** Resolves to the exit code. */
export async function migration(args: Arguments, words: string[]): Promise<number> {
  if (words.length > 0 || args.command) throw usageError('migrate takes flags only. Name a file with --file.');
  const [files, asks, undoes] = [args.all('file'), !args.has('yes'), args.has('undo')];
  args.ignored().forEach(warn);
  // Those about an entry's arguments would not say which entry. It gives them itself when it runs.
  hideWarnings();
  const { migrate, undo } = await import('./migrate/main.ts');
  return undoes ? undo(files) : migrate({ files, asks, vet: vetArguments });
}
