// JSON as clients' configuration files have it: with comments and trailing commas.
import { type Node, type ParseError, parseTree } from 'jsonc-parser';

/** Throws, naming the place, if the text is not JSON. An empty file has no tree. */
export function treeOf(text: string): Node | undefined {
  const errors: ParseError[] = [];
  const root = parseTree(text.replace(/^\uFEFF/, ' '), errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (!first) return root;
  const lines = text.slice(0, first.offset).split(/\r\n?|\n/);
  const lookalike = /^[\u00a0\u200b\u2018\u2019\u201c\u201d]/.exec(text.slice(first.offset))?.[0];
  const cause = lookalike
    ? `, which has the character U+${lookalike.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')} in place of a plain space or quote`
    : '';
  throw new Error(`it is not valid JSON, at line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}${cause}`);
}

/** In the order written, with every one of a repeated name. */
export function propertiesOf(node: Node | undefined): [string, Node][] {
  const properties = node?.type === 'object' ? (node.children ?? []) : [];
  return properties.flatMap(({ children: [key, value] = [] }): [string, Node][] =>
    key && value ? [[key.value, value]] : [],
  );
}

/** Of two with one name, clients use the later. */
export const membersOf = (node: Node | undefined): [string, Node][] => [...new Map(propertiesOf(node))];

export const member = (node: Node | undefined, name: string): Node | undefined => new Map(membersOf(node)).get(name);
