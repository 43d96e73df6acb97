import { version } from '../../package.json';
import { GangwayError, messageOf } from '../core/errors.ts';
import { generateKey } from '../core/issuer.ts';
import type { Terminal } from '../system/browser.ts';
import { systemDefaults } from '../system/defaults.ts';
import { Arguments, firstWordOf, suggest, usageError } from './arguments.ts';
import { helpText } from './flags.ts';
import { keepLog, log, say, setSubject, startLogging, warn } from './log.ts';
import { check, logout, print, type Report, showSignIn } from './reports.ts';
import { listSignIns } from './sign-ins.ts';
import { answerFirstRequest } from './start-error.ts';
import { relay, untilSignal } from './stdio.ts';
import { remoteTarget, type Target } from './target.ts';

const SUBCOMMANDS = ['run', 'check', 'tools', 'call', 'login', 'logout', 'status', 'migrate', 'keygen'];
const subcommand = SUBCOMMANDS.find((name) => name === firstWordOf(process.argv.slice(2)));
/** How long the end of the log may hold up the exit. */
const LOG_PATIENCE_MS = 500;

/** Once there is a target, every flag that counts has been read. */
function warnOfIgnored(args: Arguments, target: Target): Target {
  setSubject(String(target.options.url));
  args.ignored().forEach(warn);
  return target;
}

async function withServer(args: Arguments, words: string[], use: (target: Target) => Promise<number>): Promise<number> {
  const target = await (await import('./headless.ts')).localTarget(args, words);
  try {
    return await use(warnOfIgnored(args, target));
  } finally {
    await target.server.stop();
  }
}

/** The module loads while the network is waited for. */
async function relayToRemote(target: Target): Promise<number> {
  await target.preconnect?.();
  systemDefaults.load();
  return relay(target);
}

async function main(args: Arguments): Promise<number> {
  if (args.has('help') || args.has('version')) {
    process.stdout.write(args.has('help') ? helpText() : `${version}\n`);
    return 0;
  }
  startLogging(args);
  const [first = '', ...rest] = args.words;
  if (SUBCOMMANDS.includes(first)) systemDefaults.load();
  const isJson = ['check', 'login', 'status'].includes(first) && args.has('json');
  const remote = (words: string[], at?: Terminal) => warnOfIgnored(args, remoteTarget(args, words, at));
  const show = (work: Promise<Report>) => work.then((report) => print(report, isJson));
  const checkOne = (target: Target) => untilSignal(show(check(target)));
  const terminal = () => ({ input: process.stdin, say });
  if (args.has('config') && !['migrate', 'keygen'].includes(first)) {
    const { withConfig } = await import('./config/main.ts');
    return withConfig(args, isJson, first === 'login' ? terminal() : undefined);
  }
  switch (first) {
    case 'run':
      return withServer(args, rest, relay);
    case 'check':
      return args.command ? withServer(args, rest, checkOne) : checkOne(remote(rest));
    case 'tools':
    case 'call': {
      const { words, use } = await (await import('./shell.ts')).shell(first, args, rest);
      return args.command ? withServer(args, words, use) : use(remote(words));
    }
    case 'login':
      return untilSignal(show(showSignIn(remote(rest, terminal()), first)));
    case 'status':
      return rest.length > 0 ? show(showSignIn(remote(rest), first)) : listSignIns(isJson, args.text('log-file'));
    case 'logout':
      return show(logout(remote(rest)));
    case 'migrate':
      return (await import('./migration.ts')).migration(args, rest);
    case 'keygen':
      process.stdout.write(await generateKey());
      return 0;
    default:
      if (/^[a-z-]+$/.test(first))
        throw usageError(`"${first}" is neither a URL nor a subcommand.${suggest(first, SUBCOMMANDS)}`);
      return relayToRemote(remote(args.words));
  }
}

async function report(error: unknown): Promise<number> {
  const code = error instanceof GangwayError ? error.code : 'internal';
  const isUsage = code === 'invalid_option';
  const message = isUsage ? `${messageOf(error)} See mcp-gangway --help.` : messageOf(error);
  log('error', message);
  if (subcommand === undefined || subcommand === 'run') await answerFirstRequest(code, message);
  return isUsage ? 2 : 1;
}

function exit(exitCode: number): void {
  const now = () => process.exit(exitCode);
  process.stdout.write('', () => {
    if (process.stderr.writableLength === 0) now();
    process.stderr.write('', now);
    setTimeout(now, LOG_PATIENCE_MS);
  });
}

// A reader that has gone is no reason to crash.
for (const output of [process.stdout, process.stderr]) output.on('error', () => {});

if (subcommand === undefined) keepLog();

void Promise.resolve()
  .then(() => main(new Arguments(process.argv.slice(2))))
  .catch(report)
  .then(exit);
