// The fault suite's servers and clients, made and cleaned up for a node:test test.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Authority } from '../acceptance/faults/lib/authority.mjs';
import { Client } from '../acceptance/faults/lib/client.mjs';
import { Guard } from '../acceptance/faults/lib/guard.mjs';
import { violations } from '../acceptance/faults/lib/invariants.mjs';
import { Server } from '../acceptance/faults/lib/server.mjs';
import { User } from '../acceptance/faults/lib/user.mjs';
import { CLI, finish, start, until } from '../support/basics.mjs';

const PATIENCE_MS = 60_000;

export async function startServer(t, Kind = Server, script = {}) {
  const server = await Object.assign(new Kind(), script).start();
  t.after(() => server.destroy());
  return server;
}

/** One person's machine, on which every command is given the server's URL and `args`. */
export class Machine extends User {
  #clients = [];

  constructor(t, server, { args = [], env, others = [] } = {}) {
    super((url, options) => new Client([process.execPath, CLI], url, options));
    Object.assign(this, { t, server, args });
    // Without an address, D-Bus would look for the session of whoever runs the tests.
    const noBus = `unix:path=${join(this.sandbox.env.XDG_RUNTIME_DIR, 'no-bus')}`;
    this.env = Object.assign(this.sandbox.env, { DBUS_SESSION_BUS_ADDRESS: noBus, MCP_GANGWAY_CONFIG_DIR: '' }, env);
    this.folder = join(this.env.MCP_REMOTE_CONFIG_DIR, 'mcp-gangway');
    t.after(() => {
      const broken = this.#clients.flatMap((client) => [...violations(client, [server, ...others], [])]);
      for (const client of this.#clients) client.bridge.destroy();
      this.destroy();
      assert.deepEqual(broken, []);
    });
  }

  bridge({ args = [], ...options } = {}) {
    const tag = `c${crypto.randomUUID()}`;
    const client = this.launch(this.server.url, {
      args: [...this.args, ...args],
      patience: PATIENCE_MS,
      tag,
      ...options,
    });
    this.#clients.push(client);
    return client;
  }

  /** Starts a bridge, shakes hands and makes one good call. */
  async join(options) {
    const client = this.bridge(options);
    await client.handshake();
    await client.result(client.call());
    return client;
  }

  /** The message of the error with which a new bridge answers `initialize`. */
  async refusal(options) {
    const client = this.bridge(options);
    return (await client.error(client.send(client.draftInitialize()))).message;
  }

  #words = (name, args) => [CLI, name, this.server.url, ...this.args, ...args];

  run(name, ...args) {
    return finish(this.t, process.execPath, this.#words(name, args), { env: this.env });
  }

  start(name, ...args) {
    return start(this.t, process.execPath, this.#words(name, args), { env: this.env });
  }

  async status() {
    return JSON.parse((await this.run('status', '--json')).stdout);
  }

  async stored() {
    const { path } = await this.status();
    return { path, text: readFileSync(path, 'utf8') };
  }

  /** The contents of the records that were set aside, oldest first. */
  setAside() {
    const files = this.sandbox.files().filter((file) => file.endsWith('.aside'));
    return files.toSorted().map((file) => readFileSync(file, 'utf8'));
  }

  tab(index = 0) {
    return until(() => this.browser.tabs[index], 'a tab');
  }
}

/** The URL that a running command asks its user to open. */
export const promptOf = (running) => until(() => /open (http\S+)\n/.exec(running.stderr)?.[1], 'a prompt');

/** A guarded server, its scripted authorization server, and a user who visits every tab unless `away`. */
export async function protect(t, { kind, server: script, authority: rules, guard: screening, away, ...options } = {}) {
  const server = await startServer(t, kind, script);
  const authority = await startServer(t, Authority, { resource: server.url, ...rules });
  const guard = (server.guard = Object.assign(new Guard(server, authority), screening));
  const user = new Machine(t, server, { others: [authority], ...options });
  if (!away) user.browser.attend();
  return { server, authority, guard, user };
}

/** An `intercept` that answers the exchanges of one step of an Authority. */
export const atStep = (step, answer) => (x) => {
  if (x.step === step) answer(x);
  return x.step === step;
};

/** The same after a login, with the `path` and `text` of the stored record. */
export async function signedIn(t, script) {
  const scene = await protect(t, script);
  const { code, stderr } = await scene.user.run('login');
  assert.equal(code, 0, stderr);
  return { ...scene, ...(await scene.user.stored()) };
}
