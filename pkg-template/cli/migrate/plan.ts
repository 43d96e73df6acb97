// Decides what becomes of each mcp-remote entry of a file.
import { isAbsolute } from 'node:path';
import { applyEdits, type Edit } from 'jsonc-parser';
import { messageOf } from '../../core/errors.ts';
import { withEnvironment } from '../variables.ts';
import { editsFor, entriesIn, type Entry } from './entries.ts';
import { argumentsOf, isCmd, splitLine } from '../launchers.ts';

/** Throws what the command would say of these arguments, without starting anything. */
export type Vet = (args: string[]) => void;

export interface Change {
  name: string;
  /** The words that started mcp-remote. */
  launcher: string[];
  args: string[];
}

export interface Plan {
  changes: Change[];
  refusals: { name: string; reason: string }[];
  /** The file with the changes made. */
  text: string;
}

/** Such as `${input:token}`, `${env:KEY}` and `${workspaceFolder}`, which the client fills in. */
const CLIENT_VARIABLE = /\$\{(\w+:(?!-)[^}]*|workspaceFolder\w*|userHome|pathSeparator|\/)\}/g;
const ANY_VARIABLE = /\$\{[^}]+\}/g;
const MCP_REMOTE = ['mcp-remote'];

/** Puts a stand-in for each value that only the client knows: its variables, and files relative to its folder. */
function checkable(args: string[], variables: RegExp): string[] {
  const isOutOfReach = (path: string) => !isAbsolute(path) || path.search(variables) >= 0;
  return args.flatMap((word, index) => {
    const [flag, next = ''] = [args[index - 1] ?? '', args[index + 1]];
    if (word === '--header-file' && isOutOfReach(next)) return [];
    if (flag === '--header-file' && isOutOfReach(word)) return [];
    if (flag.startsWith('--static-oauth-') && word.startsWith('@') && isOutOfReach(word.slice(1)))
      return '{"client_id":"1"}';
    const isUrl = index === 0 || /^--(resource|authorization-server|token-endpoint|.*-url)$/.test(flag);
    return isUrl && word.search(variables) === 0 ? 'https://unknown.invalid/mcp' : word.replace(variables, '1');
  });
}

function check(args: string[], { env, hasEnvFile }: Entry, vet: Vet): void {
  const filled = Object.entries(env).map(([name, value]) => [name, value.replace(ANY_VARIABLE, '1')]);
  // A whole argument may come from a variable that the client sets from one of its own.
  const indirect = (variable: string, name: string) => (env[name]?.startsWith('${') ? '${client:value}' : variable);
  const words = args.map((word) => word.replace(/\$\{(\w+)\}/g, indirect));
  withEnvironment(Object.fromEntries(filled), () => vet(checkable(words, hasEnvFile ? ANY_VARIABLE : CLIENT_VARIABLE)));
}

/** Throws the reason why the entry cannot be rewritten. */
function rewrite(text: string, entry: Entry, ours: string[], vet: Vet): [Change, Edit[]] {
  const { all, intact } = splitLine(MCP_REMOTE, entry.words ?? []);
  const args = argumentsOf(MCP_REMOTE, all);
  if (!args) throw new Error('It does more than start mcp-remote, or starts it in a way that is not known here.');
  if (isCmd(all[0] ?? '') && args.some((word) => /%[a-z_]\w{2,}%|\^|^"|^[&|<>]|^2>/i.test(word)))
    throw new Error('Its arguments rely on cmd. Write %NAME% as ${NAME}, and remove quotes and ^.');
  check(args, entry, vet);
  const kept = Math.min(args.length, intact);
  const edits = editsFor(text, entry, [...ours, ...args.slice(0, args.length - kept)], kept);
  return [{ name: entry.name, launcher: all.slice(0, all.length - args.length), args }, edits];
}

/** `ours` are the words that start this command. */
export function planFor(text: string, ours: string[], vet: Vet): Plan {
  const plan: Plan = { changes: [], refusals: [], text };
  const edits: Edit[] = [];
  for (const entry of entriesIn(text)) {
    if (entry.words?.[1] === ours[1]) continue;
    try {
      const [change, its] = rewrite(text, entry, ours, vet);
      plan.changes.push(change);
      edits.push(...its);
    } catch (error) {
      plan.refusals.push({ name: entry.name, reason: messageOf(error) });
    }
  }
  return { ...plan, text: applyEdits(text, edits) };
}
