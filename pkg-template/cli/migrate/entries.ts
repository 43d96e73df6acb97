// The server entries in a client's JSON, and the edits that make one run another program.
import { createScanner, type Edit, getNodeValue, type Node } from 'jsonc-parser';
import { member, membersOf, treeOf } from '../jsonc.ts';
import { mentionsMcpRemote } from '../launchers.ts';

const SERVER_LISTS = ['mcpServers', 'servers', 'context_servers'];

export interface Entry {
  name: string;
  /** The string that names the program. */
  command: Node | undefined;
  args: Node | undefined;
  /** The program and its arguments, if all are strings or numbers. */
  words: string[] | undefined;
  env: Record<string, string>;
  /** Whether the client reads more variables from a file. */
  hasEnvFile: boolean;
}

function readEntry(name: string, server: Node): Entry[] {
  const given = member(server, 'command');
  // Zed once had `"command": { "path", "args", "env" }`.
  const isNested = given?.type === 'object';
  const holder = isNested ? given : server;
  const [command, args] = [isNested ? member(given, 'path') : given, member(holder, 'args')];
  const values: unknown[] = [command, args].flatMap((node) => (node ? getNodeValue(node) : []));
  if (!values.some((value) => typeof value === 'string' && mentionsMcpRemote(value))) return [];
  const isUsual =
    command?.type === 'string' &&
    (!args || args.type === 'array') &&
    values.every((value) => ['string', 'number'].includes(typeof value));
  const env = Object.fromEntries(membersOf(member(holder, 'env')).map(([key, { value }]) => [key, String(value)]));
  const hasEnvFile = member(server, 'envFile') !== undefined;
  return [{ name, command, args, words: isUsual ? values.map(String) : undefined, env, hasEnvFile }];
}

function entriesUnder(node: Node): Entry[] {
  return membersOf(node).flatMap(([key, value]) =>
    SERVER_LISTS.includes(key) ? membersOf(value).flatMap((server) => readEntry(...server)) : entriesUnder(value),
  );
}

/** The entries whose command line mentions mcp-remote. Throws if the text is not JSON, comments allowed. */
export function entriesIn(text: string): Entry[] {
  const root = treeOf(text);
  return root ? entriesUnder(root) : [];
}

const replace = ({ offset, length }: Node, content: string): Edit => ({ offset, length, content });
const insert = (offset: number, content: string): Edit => ({ offset, length: 0, content });
const spaceAt = (text: string, offset: number) => /^\s*/.exec(text.slice(offset))?.[0] ?? '';

/** Removes an element and its comma, with the space up to what follows. Comments stay. */
function removal(text: string, { offset, length }: Node): Edit[] {
  const scanner = createScanner(text, true);
  scanner.setPosition(offset + length);
  scanner.scan();
  const comma = scanner.getTokenOffset();
  return [
    { offset, length, content: '' },
    { offset: comma, length: 1 + spaceAt(text, comma + 1).length, content: '' },
  ];
}

/** Edits an entry to run `program` with `leading` arguments, followed by the last `kept` of those it has. */
export function editsFor(
  text: string,
  { command, args }: Entry,
  [program, ...leading]: string[],
  kept: number,
): Edit[] {
  if (!command) return [];
  const edits = [replace(command, JSON.stringify(program))];
  const literals = leading.map((word) => JSON.stringify(word));
  if (!args) return [...edits, insert(command.offset + command.length, `, "args": [${literals.join(', ')}]`)];

  const elements = args.children ?? [];
  const [first] = elements;
  if (!first) return [...edits, insert(args.offset + 1, literals.join(', '))];
  const separator = `,${/(\r\n?|\n)[ \t]*$/.exec(text.slice(args.offset, first.offset))?.[0] ?? ' '}`;
  const dropped = elements.slice(0, elements.length - kept);
  const last = dropped.pop();
  if (!last) return [...edits, insert(first.offset, literals.join(separator) + separator)];
  return [...edits, ...dropped.flatMap((node) => removal(text, node)), replace(last, literals.join(separator))];
}
