import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Client } from '@modelcontextprotocol/client';
import { startServer } from '../../pkg/system.js';
import { serve } from '../support/basics.mjs';
import { script, seenIn, SERVER } from './scene.mjs';

describe('startServer', { concurrency: 2 }, () => {
  test('boots once for several identities, by transport or by token, and closes', async (t) => {
    let output = '';
    const options = { path: 'rpc', env: { WHERE: '{audience}' }, onOutput: (text) => (output += text) };
    const server = await startServer([...SERVER, '--path', '/rpc'], options);
    t.after(server.close);
    async function seenAs(claims, own) {
      const client = new Client({ name: 'tests', version: '1.0.0' });
      await client.connect(server.as(claims).transport(own));
      t.after(() => client.close());
      const { tools } = await client.listTools();
      return { ...seenIn(await client.callTool({ name: 'whoami' })), tools: tools.length };
    }
    const [one, other] = await Promise.all([
      seenAs({ sub: 'one', scope: ['a', 'b'] }),
      seenAs({ sub: 'other', scope: 'c', roles: ['admin'] }, { tools: ['whoami'] }),
    ]);
    assert.deepEqual([one.claims.sub, one.claims.scope, one.tools], ['one', 'a b', 2]);
    assert.deepEqual([other.claims.sub, other.claims.roles, other.tools], ['other', ['admin'], 1]);
    assert.deepEqual([one.env.WHERE, output.match(/Starting/g).length], [server.url, 1]);

    const statusWith = async (claims) =>
      (await fetch(server.url, { headers: { authorization: `Bearer ${await server.as(claims).token()}` } })).status;
    assert.deepEqual([await statusWith(), await statusWith({ aud: 'urn:other' })], [405, 401]);
    await server.close();
    await assert.rejects(fetch(server.url));
    await assert.rejects(fetch(one.env.OAUTH_JWKS_URL));
  });

  test("rejects with the server's last words, and names options and no flags", async (t) => {
    const dying = script('console.log(`no database`); process.exitCode = 4');
    await assert.rejects(startServer(dying), { code: 'server_exited', message: /status 4[^]*no database/ });
    const idle = script('setTimeout(() => {}, 100_000)');
    await assert.rejects(startServer(idle, { readyTimeoutMs: 100 }), { message: /`port`, or raise `readyTimeoutMs`/ });
    const { port } = await serve(t, (_, response) => response.end());
    for (const [command, options, message] of [
      ['node server.js', {}, /`command`/],
      [SERVER, { prot: 1 }, /`prot`/],
      [SERVER, { port: '80' }, /`port`/],
      [SERVER, { ttlSeconds: 1 }, /`ttlSeconds`/],
      [SERVER, { port }, /in use.*`port`/],
    ])
      await assert.rejects(startServer(command, options), { code: 'invalid_option', message });
  });
});
