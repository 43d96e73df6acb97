// The flags that set fixed headers.
import { inCore, messageOf } from '../core/errors.ts';
import { parseHeaders } from '../generated/gangway.js';
import { type Arguments, usageError } from './arguments.ts';
import type { FlagName } from './flags.ts';
import { expand, readText, secretFromEnvironment } from './inputs.ts';

function parse(flag: FlagName, source: string, text: string): [string, string][] {
  let fields: Record<string, string>;
  try {
    fields = JSON.parse(inCore(() => parseHeaders(text)));
  } catch (error) {
    throw usageError(
      flag === 'header' ? `${source} is not of the form "Name: value".` : `${source}: ${messageOf(error)}.`,
    );
  }
  return Object.entries(fields).map(([name, value]) => [name, expand(flag, value).trim()]);
}

/** Of two headers with one name, the later wins. */
export function fixedHeaders(args: Arguments): Record<string, string> {
  const token = secretFromEnvironment(args, 'bearer-env');
  let count = 0;
  const all = args.flags.flatMap(([flag, text]) => {
    if (flag === 'header-file') return parse(flag, text, readText(flag, text));
    if (flag !== 'header') return [];
    const source = `--header number ${++count}`;
    if (/[\r\n]/.test(text.trim())) throw usageError(`${source} holds a line break.`);
    return parse(flag, source, text);
  });
  const byName = new Map(all.map((header) => [header[0].toLowerCase(), header]));
  if (token && byName.has('authorization')) throw usageError('--bearer-env excludes an Authorization header.');
  if (token) byName.set('authorization', ['Authorization', `Bearer ${token.replace(/^Bearer +/i, '')}`]);
  return Object.fromEntries(byName.values());
}
