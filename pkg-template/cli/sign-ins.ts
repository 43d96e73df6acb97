// Every sign-in in the state folder, for `status`.
import { basename, join } from 'node:path';
import { distance } from 'fastest-levenshtein';
import { messageOf } from '../core/errors.ts';
import { summarizeSignIn } from '../generated/gangway.js';
import type { Summary } from '../generated/twins.ts';
import { fileStore } from '../system/file-store.ts';
import { pathsIn, stateFolder } from '../system/state-folder.ts';
import { asOneLine, usualLogFile } from './log-file.ts';

/** `SETBACK` in `src/auth/oauth/notes.rs`. */
const FAILURE_NOTE = 'setback';
/** Two host names that are this few letters apart may be one, mistyped. */
const TYPING_SLIPS = 2;

type SignIn = { key: string; path: string } & (Summary | { server?: never; unreadable: string });

async function storedSignIns(): Promise<SignIn[]> {
  const store = fileStore();
  const pattern = new RegExp(`^([\\da-f]{32})(?:\\.${FAILURE_NOTE})?\\.json$`);
  const keys = new Set(pathsIn(stateFolder()).flatMap((path) => pattern.exec(basename(path))?.[1] ?? []));
  async function read(key: string): Promise<SignIn> {
    const path = join(stateFolder(), `${key}.json`);
    try {
      const [record, note] = [await store.get(key), await store.get(`${key}.${FAILURE_NOTE}`)];
      const summary = summarizeSignIn(record, note);
      return { key, path, ...(summary ?? { unreadable: 'it is damaged, or a newer mcp-gangway wrote it' }) };
    } catch (error) {
      return { key, path, unreadable: messageOf(error) };
    }
  }
  const all = await Promise.all([...keys].map(read));
  return all.toSorted((one, other) => (one.server ?? '').localeCompare(other.server ?? ''));
}

/** The sign-ins to the same host or a like one, which other arguments would find. */
function nearTo(url: string, all: SignIn[]): SignIn[] {
  const hostOf = (text: string) => new URL(text).hostname.replace(/^(127\.0\.0\.1|\[::1\])$/, 'localhost');
  return all.filter(({ server }) => server && distance(hostOf(server), hostOf(url)) <= TYPING_SLIPS);
}

const failureLines = (failure: Summary['lastFailure'] | undefined) =>
  failure ? [`  Last failure, ${new Date(failure.unixMs).toISOString()}: ${asOneLine(failure.message)}`] : [];

function linesFor(signIn: SignIn): string[] {
  if ('unreadable' in signIn) return [`${signIn.path} cannot be read: ${asOneLine(signIn.unreadable)}.`];
  const state = signIn.signedIn ? 'signed in' : 'not signed in';
  return [
    asOneLine(`${signIn.server}: ${state}${signIn.scope ? ` (${signIn.scope})` : ''}`),
    ...failureLines(signIn.lastFailure),
  ];
}

/** What `status` adds for one account: its last failure and, if it is not signed in, the near ones. */
export async function historyOf(key: string, url: string, { signedIn }: { signedIn: boolean }) {
  const all = await storedSignIns();
  const own = all.find((each) => each.key === key);
  const lastFailure = (own && 'lastFailure' in own && own.lastFailure) || undefined;
  const near = signedIn ? [] : nearTo(url, all).filter((each) => each !== own);
  const heading = 'These are near. The URL as typed, headers and flags such as --scope each keep a sign-in apart.';
  return {
    fields: { lastFailure, near: near.length > 0 ? near : undefined },
    lines: [...failureLines(lastFailure), ...(near.length > 0 ? ['', heading, ...near.flatMap(linesFor)] : [])],
  };
}

/** `status` without a URL. Resolves to the exit code. */
export async function listSignIns(asJson: boolean, log = usualLogFile()): Promise<number> {
  const signIns = await storedSignIns();
  const lines = signIns.length > 0 ? signIns.flatMap(linesFor) : ['There are no sign-ins.'];
  const text = [...lines, '', `Folder  ${stateFolder()}`, `Log     ${log}`].join('\n');
  process.stdout.write(`${asJson ? JSON.stringify({ signIns, folder: stateFolder(), log }, null, 2) : text}\n`);
  return 0;
}
