// The entries that a client's configuration file lists. It is a bundle of its own, for the parser's sake.
import { getNodeValue } from 'jsonc-parser';
import { member, propertiesOf, treeOf } from '../jsonc.ts';

/** Names and values, with every one of a repeated name. Throws the reason if the text has no list. */
export function listedIn(text: string): [string, unknown][] {
  const root = treeOf(text);
  // The last three are in the settings of VS Code and Zed.
  const lists = [
    member(root, 'mcpServers'),
    member(root, 'servers'),
    member(root, 'mcp.servers'),
    member(member(root, 'mcp'), 'servers'),
    member(root, 'context_servers'),
  ].filter((list) => list?.type === 'object');
  if (lists.length === 0) throw new Error('it has no "mcpServers" or "servers" object');
  // Gemini CLI turns servers off in a list of its own.
  const namesIn = (key: string) => member(member(root, 'mcp'), key)?.children?.map(({ value }): unknown => value);
  const [allowed, excluded] = [namesIn('allowed'), namesIn('excluded')];
  const isOn = ([name]: [string, unknown]) => !excluded?.includes(name) && (allowed?.includes(name) ?? true);
  return lists
    .flatMap(propertiesOf)
    .filter(isOn)
    .map(([name, value]) => [name, getNodeValue(value)]);
}
