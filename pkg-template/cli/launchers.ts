// The ways in which people start a package's command.

const SCRIPTS: Record<string, string> = { 'mcp-remote': 'dist/proxy.js', 'mcp-gangway': 'pkg/cli.cjs' };
const SHELL_SYNTAX = /["'`$%^&|<>;]/;
/** Each runner's name, and the subcommands with which it runs a package. */
const RUNNERS: Record<string, string[]> = {
  npx: [],
  pnpx: [],
  bunx: [],
  npm: ['exec', 'x'],
  pnpm: ['dlx', 'exec'],
  yarn: ['dlx'],
  bun: ['x'],
};
/** The runners' flags that only say how to get the package, so that nothing is lost with them. */
const RUNNER_SWITCH =
  /^(-y|-q|-s|--|--(yes|quiet|silent|bun|no-install|offline|prefer-o(ff|n)line|ignore-scripts)(=true)?|--(package|registry|loglevel|cache)=.*)$/;
const RUNNER_FLAG_WITH_VALUE = /^(-p|--package|--registry|--loglevel|--cache)$/;

const nameOf = (program: string) => program.replace(/^.*[\\/]/, '').replace(/\.(exe|cmd|ps1)$/i, '');

export const isCmd = (program: string): boolean => nameOf(program).toLowerCase() === 'cmd';

/** A server's URL may hold the name too. */
export const mentionsMcpRemote = (text: string): boolean =>
  /(^|[\s\\/"'=:])mcp-remote(-client|\.\w+)?($|[\s\\/"'@])/.test(text.replace(/\w+:\/\/[^\s"']*/g, ''));

function afterRunner(packages: string[], words: string[]): string[] | undefined {
  const [first = '', ...rest] = words;
  if (packages.includes(first.replace(/^npm:|@.*$/g, ''))) return rest[0] === '--' ? rest.slice(1) : rest;
  if (RUNNER_SWITCH.test(first)) return afterRunner(packages, rest);
  return RUNNER_FLAG_WITH_VALUE.test(first) ? afterRunner(packages, rest.slice(1)) : undefined;
}

function isScriptOf(name: string, path: string): boolean {
  const script = `/${path.replaceAll('\\', '/')}`;
  return script.endsWith(`/${name}`) || script.endsWith(`/${name}/${SCRIPTS[name]}`);
}

/** The arguments of one of these packages, if the words before them do nothing but start it. */
export function argumentsOf(packages: string[], [program = '', ...rest]: string[]): string[] | undefined {
  const name = nameOf(program);
  const [second = '', ...afterSecond] = rest;
  if (packages.includes(name) || packages.some((each) => isScriptOf(each, program))) return rest;
  if (isCmd(program)) {
    const start = rest.findIndex((word) => !/^\/[cdqs]$/i.test(word));
    return start > 0 ? argumentsOf(packages, rest.slice(start)) : undefined;
  }
  if (['node', 'bun'].includes(name) && packages.some((each) => isScriptOf(each, second))) return afterSecond;
  if (name === 'node' && ['npx', 'npx-cli.js'].includes(nameOf(second))) return afterRunner(packages, afterSecond);
  const subcommands = Object.hasOwn(RUNNERS, name) ? RUNNERS[name] : undefined;
  if (subcommands?.length === 0) return afterRunner(packages, rest);
  return subcommands?.includes(second) ? afterRunner(packages, afterSecond) : undefined;
}

/** Some clients take a whole command line as the program, and `cmd /c` takes one as its last argument. */
export function splitLine(packages: string[], words: string[]): { all: string[]; intact: number } {
  const index = isCmd(words[0] ?? '') ? words.length - 1 : 0;
  const line = words[index] ?? '';
  const isPlainLine = !argumentsOf(packages, words) && !SHELL_SYNTAX.test(line);
  const all = isPlainLine ? words.toSpliced(index, 1, ...line.trim().split(/\s+/)) : words;
  return { all, intact: words.length - 1 - (isPlainLine ? index : 0) };
}
