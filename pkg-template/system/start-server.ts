// `run`, for test code.
import { invalidOption } from '../core/errors.ts';
import { load } from '../core/platform.ts';
import { createTransport } from '../core/transport.ts';
import { systemDefaults } from './defaults.ts';
import type { Claims, Identity, RunningServer, ServerOptions } from './server-types.ts';

const TYPES: Record<keyof ServerOptions, string> = {
  port: 'number',
  path: 'string',
  env: 'object',
  cwd: 'string',
  audience: 'string',
  ttlSeconds: 'number',
  readyTimeoutMs: 'number',
  onOutput: 'function',
};

function check(command: unknown, options: ServerOptions): void {
  if (!Array.isArray(command) || !command[0] || command.some((word) => typeof word !== 'string'))
    throw invalidOption('command', "expected a program and its arguments, like ['node', 'server.js']");
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(TYPES, name)) throw invalidOption(name, 'there is no such option');
    const expected = TYPES[name as keyof ServerOptions];
    if (value !== undefined && typeof value !== expected) throw invalidOption(name, `expected type ${expected}`);
  }
  if (Object.values(options.env ?? {}).some((value) => typeof value !== 'string'))
    throw invalidOption('env', 'expected names with text as their values');
}

/**
 * Starts a protected server that trusts a throw-away issuer, and resolves once it listens.
 * No shell interprets `command`.
 */
export async function startServer(command: string[], options: ServerOptions = {}): Promise<RunningServer> {
  check(command, options);
  await load(systemDefaults);
  const { url, boot } = await (await import('./own-server.ts')).planServer(command, options);
  const server = boot();
  const failure = await Promise.race([server.ready.then(() => undefined), server.failed]);
  if (failure) {
    await server.stop();
    throw failure;
  }
  const platform = { ...systemDefaults, http: () => server.http() };
  function as({ scope, ...claims }: Claims = {}): Identity {
    const token = () => server.mint({ ...claims, scope: Array.isArray(scope) ? scope.join(' ') : scope });
    return { token, transport: (own) => createTransport(platform, { ...own, url, token }) };
  }
  let closed: Promise<void> | undefined;
  return { url, as, close: () => (closed ??= server.stop()) };
}
