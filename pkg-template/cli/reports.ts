// The subcommands that end with a report on stdout.
import type { GangwayError } from '../core/errors.ts';
import { launch } from '../core/launch.ts';
import { type Launch, type Program, startCheck, startLogin, startLogout, startStatus } from '../generated/gangway.js';
import type { CheckReport, SignInReport, SignOutReport, Step } from '../generated/twins.ts';
import type { FileStore } from '../system/file-store.ts';
import { historyOf } from './sign-ins.ts';
import type { OwnServer, Target } from './target.ts';

export interface Report {
  ok: boolean;
  text: string;
  /** For --json. */
  data: object;
}

/** Returns the exit code. */
export function print({ ok, text, data }: Report, asJson: boolean): number {
  process.stdout.write(`${asJson ? JSON.stringify(data, null, 2) : text}\n`);
  return ok ? 0 : 1;
}

function runCommand<Found>({ platform, options }: Target, start: (launch: Launch) => Program): Promise<Found> {
  return launch(platform, options, start).done as Promise<Found>;
}

/** What the core cannot know of a step that failed: which flags would help. */
function adviceOn({ name, code }: Step, server: OwnServer | undefined): string | undefined {
  if (!server)
    return name === 'transport' && code === 'bad_response'
      ? "Check that the URL is the server's MCP endpoint, which often ends in /mcp."
      : undefined;
  if (name === 'refuses no token') return 'If it is meant to be open to all, use --no-auth-checks.';
  if (name === 'transport') return 'If its endpoint is elsewhere, use --path.';
  return name === 'auth' ? server.advice : undefined;
}

export async function check(target: Target): Promise<Report> {
  const { server } = target;
  const died = ({ message, code }: GangwayError): CheckReport => ({
    ok: false,
    url: String(target.options.url).replace(/\?.*/, ''),
    steps: [{ name: 'server', ok: false, detail: message, code }],
  });
  async function checking(): Promise<CheckReport> {
    const forgeries = (await server?.forgeries()) ?? [];
    return runCommand(target, (launched) => startCheck(launched, forgeries));
  }
  const report = await Promise.race([checking(), ...(server ? [server.failed.then(died)] : [])]);
  for (const step of report.steps) {
    if (!step.ok) step.detail = [step.detail, adviceOn(step, server)].filter(Boolean).join('\n');
  }
  const width = Math.max(...report.steps.map(({ name }) => name.length));
  const line = ({ name, ok, detail, ms }: Step) =>
    `${ok ? 'ok  ' : 'FAIL'}  ${name.padEnd(width)}  ${detail.replaceAll('\n', `\n${' '.repeat(width + 8)}`)}${ms === undefined ? '' : ` (${ms} ms)`}`;
  return { ok: report.ok, text: report.steps.map(line).join('\n'), data: report };
}

/** Runs `login` or `status`. */
export async function showSignIn(target: Target, name: 'login' | 'status'): Promise<Report> {
  const {
    key,
    signedIn,
    stored: details,
  } = await runCommand<SignInReport>(target, name === 'login' ? startLogin : startStatus);
  const status = { signedIn, ...details };
  const stored = (target.options.store as Partial<FileStore> | undefined)?.describe?.(key);
  const protections = {
    keychain: 'encrypted under a key in the OS keychain',
    file: 'not encrypted; only you can read the file',
  };
  const rows = {
    Issuer: status.issuer,
    Client: status.clientId,
    Scope: status.scope,
    Token:
      status.expiresAt &&
      `ends ${new Date(status.expiresAt).toISOString()}${status.renewable ? ', and is then renewed' : ''}`,
    Store: stored?.protection && `${stored.path} (${protections[stored.protection]})`,
  };
  const lines = Object.entries(rows).flatMap(([label, value]) => (value ? [`  ${label.padEnd(7)}${value}`] : []));
  const history = name === 'status' && stored ? await historyOf(key, String(target.options.url), status) : undefined;
  const text = [status.signedIn ? 'Signed in.' : 'Not signed in.', ...lines, ...(history?.lines ?? [])].join('\n');
  return { ok: status.signedIn, text, data: { ...status, ...stored, ...history?.fields } };
}

export async function logout(target: Target): Promise<Report> {
  const data = await runCommand<SignOutReport>(target, startLogout);
  const done = data.revoked
    ? 'Signed out, and the grant is revoked.'
    : "Signed out here. The grant was not revoked: end it in the provider's settings.";
  return { ok: true, text: data.wasSignedIn ? done : 'There was no sign-in for these arguments.', data };
}
