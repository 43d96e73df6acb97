// What every way of installing the package must give.
import assert from 'node:assert/strict';
import { KINDS } from '../runtimes/servers.mjs';
import { call, INITIALIZE, INITIALIZED, lines, parseLines, textOf } from '../runtimes/suite/messages.mjs';
import { finish, scratch } from '../support/basics.mjs';

/** A program that relays stdio through the API to the URL in its last argument. */
export const RELAY = `
  import { Readable, Writable } from 'node:stream';
  import { createBridge } from 'mcp-gangway';
  const bridge = await createBridge({ url: process.argv.at(-1) });
  await Readable.toWeb(process.stdin).pipeThrough(bridge).pipeTo(Writable.toWeb(process.stdout));`;

export async function startServer(t, kind) {
  const server = await KINDS[kind]();
  t.after(() => [server, server.authority].forEach((each) => each?.destroy()));
  return server;
}

export async function assertRelays(t, cwd, program, ...args) {
  const { url } = await startServer(t, 'scripted');
  const input = lines(INITIALIZE, INITIALIZED, call(1, 'say', { text: 'installed' }));
  const env = { ...process.env, MCP_GANGWAY_CONFIG_DIR: scratch(t) };
  const { code, stdout, stderr } = await finish(t, program, [...args, url], { cwd, env, input });
  assert.deepEqual([code, stderr], [0, '']);
  assert.equal(textOf(parseLines(stdout)[1]), 'installed');
}

export const assertApiWorks = (t, cwd) => assertRelays(t, cwd, process.execPath, '--input-type=module', '-e', RELAY);
