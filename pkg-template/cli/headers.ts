// The flags that set fixed headers.
import { inCore, messageOf } from '../core/errors.ts';
import { parseHeaders } from '../generated/gangway.js';
import { systemDefaults } from '../system/defaults.ts';
import { type Arguments, usageError } from './arguments.ts';
import type { FlagName } from './flags.ts';
import { readText, variableNamedBy } from './inputs.ts';
import { warn } from './log.ts';
import { expand } from './variables.ts';

function parse(flag: FlagName, source: string, text: string): [string, string][] {
  systemDefaults.load();
  let fields: [string, string][] = [];
  try {
    fields = Object.entries(JSON.parse(inCore(() => parseHeaders(text))));
  } catch (error) {
    if (flag !== 'header') throw usageError(`${source}: ${messageOf(error)}.`);
  }
  if (flag === 'header' && fields.length === 0) throw usageError(`${source} is not of the form "Name: value".`);
  return fields.map(([name, given]) => {
    const value = expand(`--${flag}`, given).trim();
    // HTTP could carry it, and the server would refuse a value that looks right.
    if (value.includes('\u00a0')) throw usageError(`${source}: ${name} holds a no-break space. Type a plain one.`);
    return [name, value];
  });
}

function headersInFile(path: string): [string, string][] {
  const headers = parse('header-file', path, readText('header-file', path));
  if (headers.length === 0) warn(`--header-file ${path} holds no header.`);
  return headers;
}

/** One configuration often serves people with a token and people who sign in, whose variable is empty. */
const lacksCredential = (value: string) => /^(bearer|basic|token)?$/i.test(value);

export const hasAuthorization = (headers: object = {}): boolean =>
  Object.keys(headers).some((name) => name.toLowerCase() === 'authorization');

/** Of two headers with one name, the later wins. */
export function fixedHeaders(args: Arguments): Record<string, string> {
  let count = 0;
  const all = args.inOrder(['header', 'header-file']).flatMap(([flag, text]) => {
    if (flag === 'header-file') return headersInFile(text);
    const source = `--header number ${++count}`;
    if (/[\r\n]/.test(text.trim())) throw usageError(`${source} holds a line break.`);
    return parse(flag, source, text);
  });
  return usableHeaders(all, variableNamedBy(args, 'bearer-env'), '--bearer-env');
}

/** Adds the token, if one is given, and warns of what is empty. `tokenSource` names it in an error. */
export function usableHeaders(given: [string, string][], token: string | undefined, tokenSource: string) {
  const all = [...given];
  if (token && all.some(([name, value]) => name.toLowerCase() === 'authorization' && !lacksCredential(value)))
    throw usageError(`${tokenSource} excludes an Authorization header.`);
  if (token !== undefined) all.push(['Authorization', `Bearer ${token.replace(/^Bearer( +|$)/i, '')}`.trim()]);

  const byName = new Map<string, [string, string]>();
  for (const [name, value] of all) {
    const key = name.toLowerCase();
    if (key === 'authorization' && lacksCredential(value)) {
      warn('The Authorization header holds no token, and is left out.');
      continue;
    }
    byName.set(key, [name, value]);
  }
  // The core leaves these out. It is told of them, because they count towards the callback port and the account.
  for (const [name, value] of byName.values()) if (!value) warn(`The header ${name} is empty, and is left out.`);
  return Object.fromEntries(byName.values());
}
