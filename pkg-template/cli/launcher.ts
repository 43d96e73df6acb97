// What `mcp-gangway` runs. It is built for Node 12, so that an old Node gets a sentence and not a crash.
import { answerFirstRequest } from './start-error.ts';

/** The same range as `engines`. Node 21 and 22.0 to 22.2 lack `process.getBuiltinModule`. */
function isSupported(version: string): boolean {
  const isAtLeast = (least: string) => {
    const [ours = [], wanted = []] = [version, least].map((each) => each.split('.').map((part) => parseInt(part, 10)));
    return (wanted.map((part, index) => (ours[index] ?? 0) - part).find((difference) => difference !== 0) ?? 0) >= 0;
  };
  return isAtLeast('22.3.0') || (isAtLeast('20.18.1') && !isAtLeast('21.0.0'));
}

if ('Deno' in globalThis || 'Bun' in globalThis || isSupported(process.versions.node)) {
  require('./command.cjs');
} else {
  const message = `Node 22.3 or later (or 20.18.1 or a later 20) is needed, but ${process.execPath} is ${process.version}.`;
  process.stderr.write(`mcp-gangway: ${message}\n`);
  process.stdout.on('error', () => {});
  void answerFirstRequest('invalid_option', message).then(() => process.stdout.write('', () => process.exit(2)));
}
