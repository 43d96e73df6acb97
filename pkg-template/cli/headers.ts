// The flags that set fixed headers.
import { inCore, messageOf } from '../core/errors.ts';
import { parseHeaders } from '../generated/gangway.js';
import { type Arguments, usageError } from './arguments.ts';
import type { FlagName } from './flags.ts';
import { expand, readText, secretFromEnvironment } from './inputs.ts';
import { logging } from './log.ts';

function parse(flag: FlagName, source: string, text: string): [string, string][] {
  let fields: [string, string][] = [];
  try {
    fields = Object.entries(JSON.parse(inCore(() => parseHeaders(text))));
  } catch (error) {
    if (flag !== 'header') throw usageError(`${source}: ${messageOf(error)}.`);
  }
  if (flag === 'header' && fields.length === 0) throw usageError(`${source} is not of the form "Name: value".`);
  return fields.map(([name, given]) => {
    const value = expand(flag, given).trim();
    // HTTP could carry it, and the server would refuse a value that looks right.
    if (value.includes('\u00a0')) throw usageError(`${source}: ${name} holds a no-break space. Type a plain one.`);
    return [name, value];
  });
}

function headersInFile(args: Arguments, path: string): [string, string][] {
  const headers = parse('header-file', path, readText('header-file', path));
  if (headers.length === 0) logging(args).log?.('warn', `--header-file ${path} holds no header.`);
  return headers;
}

/** Of two headers with one name, the later wins. */
export function fixedHeaders(args: Arguments): Record<string, string> {
  const token = secretFromEnvironment(args, 'bearer-env');
  let count = 0;
  const all = args.flags.flatMap(([flag, text]) => {
    if (flag === 'header-file') return headersInFile(args, text);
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
