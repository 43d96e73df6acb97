// `check`, `login`, `logout` and `status` for the servers of a file, one after another.
import type { Terminal } from '../../system/browser.ts';
import { suggest, usageError } from '../arguments.ts';
import { asOneLine } from '../log-file.ts';
import { check, logout, type Report, showSignIn } from '../reports.ts';
import { hasAuthorization } from '../headers.ts';
import type { Target } from '../target.ts';
import type { Entry } from './file.ts';

export const EACH_COMMANDS = ['check', 'login', 'logout', 'status'] as const;
type EachCommand = (typeof EACH_COMMANDS)[number];

function chosen(entries: Entry[], names: string[]): Entry[] {
  const known = entries.map(({ name }) => name);
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw usageError(`The file has no remote server "${unknown}".${suggest(unknown, known)}`);
  return names.length > 0 ? entries.filter(({ name }) => names.includes(name)) : entries;
}

/** A visit signs in if the server asks for that, and leaves a sign-in that works alone. */
async function loginIfAsked(target: Target): Promise<Report> {
  const visit = await check(target);
  if (!visit.ok) return visit;
  const status = await showSignIn(target, 'status');
  return status.ok ? status : { ...status, ok: true, text: 'It asks for no sign-in.' };
}

function reportOn(command: EachCommand, target: Target, isNamed: boolean): Promise<Report> | Report {
  if (command === 'check') return check(target);
  if (!target.options.oauth || hasAuthorization(target.options.headers))
    return { ok: true, text: 'It does not sign in.', data: { signsIn: false } };
  if (command === 'logout') return logout(target);
  return command === 'login' && !isNamed ? loginIfAsked(target) : showSignIn(target, command);
}

interface Choices {
  /** Of the entries; all if there is none. */
  names: string[];
  asJson: boolean;
  terminal: Terminal | undefined;
}

/** Resolves to the exit code. */
export async function forEachServer(command: EachCommand, entries: Entry[], { names, asJson, terminal }: Choices) {
  const reports = new Map<string, object>();
  let isAllWell = true;
  for (const { name, target, describe } of chosen(entries, names)) {
    let report: Report;
    try {
      report = await reportOn(command, target(terminal), names.length > 0);
      // Many servers need no sign-in, which only asking them would show.
      isAllWell &&= report.ok || (command === 'status' && names.length === 0);
    } catch (mistake) {
      report = { ok: false, text: describe(mistake), data: { ok: false, error: describe(mistake) } };
      isAllWell = false;
    }
    reports.set(name, report.data);
    if (!asJson) process.stdout.write(`${asOneLine(name)}\n${report.text.replace(/^(?=.)/gm, '  ')}\n`);
  }
  if (asJson)
    process.stdout.write(`${JSON.stringify({ ok: isAllWell, servers: Object.fromEntries(reports) }, null, 2)}\n`);
  return isAllWell ? 0 : 1;
}
