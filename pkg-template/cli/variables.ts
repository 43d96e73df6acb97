// `${VAR}`, `${env:VAR}` and `${VAR:-default}`, for the clients that start the command without a shell.
import { GangwayError } from '../core/errors.ts';

/** `where` names the argument in an error. As in a shell, the default also stands in for an empty variable. */
export function expand(where: string, text: string): string {
  return text.replace(/\$\{(?:env:)?([^}]+?)(?::-([^}]*))?\}/g, (_, name: string, fallback: string | undefined) => {
    // A variable that was read from a file often ends in a line break.
    const value = Object.hasOwn(process.env, name) ? process.env[name]?.replace(/[\r\n]+$/, '') : undefined;
    if (fallback !== undefined) return value || fallback;
    if (value !== undefined) return value;
    if (name.includes(':'))
      throw new GangwayError(
        'invalid_option',
        `${where} uses \${${name}}, which only an editor can fill in. Use an environment variable.`,
      );
    const advice = `Set it, or write \${${name}:-} if it is optional`;
    throw new GangwayError(
      'invalid_option',
      `${where} uses \${${name}}, but that environment variable is not set. ${advice}.`,
    );
  });
}

/** Runs `work` as if these variables were set too. */
export function withEnvironment<T>(variables: Record<string, string>, work: () => T): T {
  const earlier = Object.keys(variables).map((name) => [name, process.env[name]] as const);
  Object.assign(process.env, variables);
  try {
    return work();
  } finally {
    for (const [name, value] of earlier) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
  }
}
