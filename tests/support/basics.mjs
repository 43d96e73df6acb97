// Paths, scratch folders, loopback servers and processes, each cleaned up with the test that made it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { at } from '../../scripts/tools.mjs';

export { at, sleep };
export const CLI = at('pkg', 'cli.cjs');
export const tool = (name) => at('tests', 'node_modules', '.bin', name);
/** The oldest Node that the package supports. `tool('node')` is Node 24. */
export const NODE_20 = at('tests', 'node_modules', 'node20', 'bin', 'node');

/** `t` is a test's context, or anything else with an `after` method. */
export function scratch(t) {
  const folder = mkdtempSync(join(tmpdir(), 'gangway-test-'));
  t.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/** Listens on loopback with a request handler or a server. */
export async function serve(t, handler) {
  const server = typeof handler === 'function' ? createServer(handler) : handler;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections?.());
  const { port } = server.address();
  return { server, port, origin: `http://127.0.0.1:${port}` };
}

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Polls until `look` returns something. The limit only keeps a failure from hanging. */
export async function until(look, what = 'a condition', limitMs = 60_000) {
  for (const deadline = Date.now() + limitMs; Date.now() < deadline; await sleep(20)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${what}`);
}

/** Starts a process, and collects its output. `ended` resolves to its exit code or signal. */
export function start(t, program, args, options = {}) {
  const child = spawn(program, args, options);
  const ended = once(child, 'close').then(([code, signal]) => code ?? signal);
  const running = { child, stdout: '', stderr: '', ended };
  for (const name of ['stdout', 'stderr'])
    child[name]?.setEncoding('utf8').on('data', (text) => (running[name] += text));
  child.stdin?.on('error', () => {});
  t.after(() => void child.kill('SIGKILL'));
  return running;
}

/** Runs a process to its end with `input` on stdin. */
export async function finish(t, program, args, { input = '', ...options } = {}) {
  const running = start(t, program, args, options);
  running.child.stdin.end(input);
  const code = await running.ended;
  return { code, stdout: running.stdout, stderr: running.stderr };
}
