// The ways in which people start mcp-remote.

const PACKAGE = /^(npm:)?mcp-remote(@.*)?$/;
const SCRIPT = /(^|[\\/])(mcp-remote[\\/]dist[\\/]proxy\.js|mcp-remote)$/;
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

function afterRunner(words: string[]): string[] | undefined {
  const [first = '', ...rest] = words;
  if (PACKAGE.test(first)) return rest[0] === '--' ? rest.slice(1) : rest;
  if (RUNNER_SWITCH.test(first)) return afterRunner(rest);
  return RUNNER_FLAG_WITH_VALUE.test(first) ? afterRunner(rest.slice(1)) : undefined;
}

/** mcp-remote's own arguments, if the words before them do nothing but start it. */
export function argumentsOfMcpRemote([program = '', ...rest]: string[]): string[] | undefined {
  const name = nameOf(program);
  const [second = '', ...afterSecond] = rest;
  if (name === 'mcp-remote') return rest;
  if (isCmd(program)) {
    const start = rest.findIndex((word) => !/^\/[cdqs]$/i.test(word));
    return start > 0 ? argumentsOfMcpRemote(rest.slice(start)) : undefined;
  }
  if (['node', 'bun'].includes(name) && SCRIPT.test(second)) return afterSecond;
  if (name === 'node' && ['npx', 'npx-cli.js'].includes(nameOf(second))) return afterRunner(afterSecond);
  const subcommands = Object.hasOwn(RUNNERS, name) ? RUNNERS[name] : undefined;
  if (subcommands?.length === 0) return afterRunner(rest);
  return subcommands?.includes(second) ? afterRunner(afterSecond) : undefined;
}
