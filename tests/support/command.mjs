// The built command in a scratch home, with a scripted client before it and a scripted server behind it.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '../acceptance/faults/lib/client.mjs';
import { createSandbox } from '../acceptance/faults/lib/sandbox.mjs';
import { Server } from '../acceptance/faults/lib/server.mjs';
import { CLI, finish, scratch, until } from './basics.mjs';

export const COMMAND = [process.execPath, CLI];

export function sandboxWith(t, env = {}) {
  const sandbox = createSandbox();
  t.after(sandbox.remove);
  Object.assign(sandbox.env, { DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' }, env);
  return sandbox;
}

/** Starts the command with a client that has sent nothing yet. */
export function launch(t, [first, ...args], { env, command = COMMAND } = {}) {
  const client = new Client(command, first, { args, sandbox: sandboxWith(t, env), patience: 60_000 });
  t.after(() => client.bridge.destroy());
  return client;
}

/** Runs the command to its end. */
export function runToEnd(t, args, { env, command: [program, ...words] = COMMAND, ...options } = {}) {
  return finish(t, program, [...words, ...args], { env: sandboxWith(t, env).env, ...options });
}

/** `script` sets the server's fields, such as `tools` and `intercept`. */
export async function scripted(t, script = {}, Kind = Server) {
  const server = await Object.assign(new Kind(), script).start();
  t.after(() => {
    server.destroy();
    assert.deepEqual(server.scriptErrors, []);
  });
  return server;
}

/** Starts both, and shakes hands. */
export async function connected(t, flags = [], { script, ...options } = {}) {
  const server = await scripted(t, script);
  const client = launch(t, [server.url, ...flags], options);
  await client.handshake();
  return { server, client };
}

export const openingError = (client) => client.error(client.send(client.draftInitialize()));

/** Resolves to how it ended, such as 'code 0'. */
export const ending = (client) => until(() => client.bridge.ended, 'the command to end');

export function fileWith(t, content, name = 'file.txt') {
  const path = join(scratch(t), name);
  writeFileSync(path, content);
  return path;
}
