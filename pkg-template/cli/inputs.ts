// Values that flags point to: files, environment variables and JSON.
import { messageOf } from '../core/errors.ts';
import { load } from '../system/builtin.ts';
import { type Arguments, usageError } from './arguments.ts';
import type { FlagName } from './flags.ts';
import { expand } from './variables.ts';

/** The decoder drops a BOM, and refuses UTF-16 and other encodings rather than misread them. */
export const decodeText = (bytes: Uint8Array): string =>
  new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');

export function readText(flag: FlagName, path: string): string {
  try {
    return decodeText(load('node:fs').readFileSync(path));
  } catch (error) {
    const reason = error instanceof TypeError ? 'it is not UTF-8; save it with that encoding' : messageOf(error);
    throw usageError(`--${flag} cannot read ${path}: ${reason}.`);
  }
}

export function fileText(args: Arguments, flag: FlagName): string | undefined {
  const path = args.text(flag);
  return path === undefined ? undefined : readText(flag, path);
}

/** A variable that is set but empty gives empty text. */
export function variableNamedBy(args: Arguments, flag: FlagName): string | undefined {
  const name = args.text(flag);
  if (name === undefined) return undefined;
  const value = process.env[name]?.trim();
  if (value !== undefined) return value;
  // People paste the secret itself here by mistake, and it must not be echoed.
  const shown = /^[A-Z_][A-Z\d_]{0,63}$/.test(name) ? name : 'the one given';
  throw usageError(`--${flag} takes the name of an environment variable, and ${shown} is not set.`);
}

export function secretFromEnvironment(args: Arguments, flag: FlagName): string | undefined {
  const value = variableNamedBy(args, flag);
  if (value === '') throw usageError(`--${flag} names ${args.text(flag)}, which is empty.`);
  return value;
}

/** A variable inside a string may hold quotes. One outside stands for JSON. */
function expandInJson(where: string, json: string): string {
  return json.replace(/"(?:[^"\\]|\\.)*"|\$\{[^}]+\}/g, (part) => {
    if (!part.startsWith('"')) return expand(where, part);
    return part.replace(/\$\{[^}]+\}/g, (variable) => JSON.stringify(expand(where, variable)).slice(1, -1));
  });
}

/** A JSON object, given in place or as `@file`. */
export function jsonObject(args: Arguments, flag: FlagName): Record<string, unknown> | undefined {
  const given = args.text(flag);
  if (given === undefined) return undefined;
  const where = `--${flag}`;
  const text = expandInJson(where, given.startsWith('@') ? readText(flag, expand(where, given.slice(1))) : given);
  let value: unknown;
  try {
    value = JSON.parse(text.trim());
  } catch (error) {
    // The parser's own message quotes the text, which may hold a secret.
    const position = /position \d+/.exec(messageOf(error))?.[0];
    throw usageError(`--${flag} is not valid JSON${position ? ` (at ${position})` : ''}. Check its quotes and commas.`);
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    throw usageError(`--${flag} must be a JSON object.`);
  return value as Record<string, unknown>;
}
