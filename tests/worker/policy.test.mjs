// What each caller may use, and what a server learns of them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decodeJwt } from 'jose';
import { CLI, finish, until } from '../support/basics.mjs';
import { ERAS, TOOL_NAMES, startServer } from '../support/sdk.mjs';
import { startIssuer } from './issuer.mjs';
import { answerOf, bearer, openSession, post, postModern, request, startGateway, toolCall } from './scene.mjs';

for (const era of ERAS) {
  test(`a policy follows each token's claims, in front of a ${era} server`, async (t) => {
    const [issuer, seen] = [await startIssuer(t), []];
    const guard = ({ method, headers }) => void (method === 'POST' && seen.push(headers.authorization));
    const server = await startServer(t, era, { guard });
    const { stdout: key } = await finish(t, process.execPath, [CLI, 'keygen']);
    const mint = { keys: [key], claims: ['email', 'groups'] };
    const options = { upstream: { url: server.url, ignoreTools: ['wait'] }, jwt: issuer.options, mint };
    const gateway = await startGateway(t, options, 'policy-entry.mjs');
    const session = await openSession(gateway.url, bearer(await issuer.sign()));
    const ways = {
      'a modern client': (message, token) => postModern(gateway.url, message, bearer(token)),
      'a session that is open already': (message, token) =>
        post(gateway.url, message, { ...session.headers, ...bearer(token) }),
    };

    for (const [way, send] of Object.entries(ways)) {
      const ask = async (claims, message) => answerOf(await send(message, await issuer.sign(claims)));
      const names = async (may) => (await ask({ may }, request('tools/list'))).result.tools.map(({ name }) => name);

      await t.test(`${way} lists and calls what the policy allows`, async () => {
        const all = TOOL_NAMES.filter((name) => name !== 'wait');
        const cases = [
          [{ tools: ['read_*', 'wait'] }, ['read_note']],
          [{ ignoreTools: ['delete_*'] }, all.filter((name) => name !== 'delete_note')],
          [{ readOnly: true }, ['read_note']],
        ];
        for (const [may, expected] of cases) {
          server.calls.length = 0;
          assert.equal((await ask({ may }, toolCall('delete_note'))).error.data.code, 'tool_hidden');
          assert.ok((await ask({ may }, toolCall('read_note'))).result);
          assert.deepEqual(await names(may), expected);
          assert.deepEqual(server.calls, ['read_note']);
          assert.deepEqual(await names({}), all);
          assert.ok((await ask({}, toolCall('delete_note'))).result);
        }
      });

      await t.test(`${way} gets nothing from a policy that fails`, async () => {
        server.calls.length = 0;
        for (const mistake of ['throws', 'rejects', 'nothing', 'map', 'misspelt', 'mistyped']) {
          for (const message of [toolCall('read_note'), request('tools/list'), request('resources/list')])
            assert.match((await ask({ mistake }, message)).error.message, /allows nothing/, mistake);
        }
        assert.deepEqual(server.calls, []);
        await until(() => /directory is down[^]*ignoreTool/.test(gateway.output()), 'the causes in the log');
      });

      await t.test(`${way} leads to a warning if the policy misspells a server`, async () => {
        await ask({ may: { servers: ['upstraem'] } }, request('tools/list'));
        await until(() => /names the server .*upstraem/.test(gateway.output()), 'the warning');
      });

      await t.test(`${way} has the named claims of its newest token minted, and no others`, async () => {
        for (const groups of [['crew'], ['officers']]) {
          await ask({ email: 'someone@example.com', groups, phone_number: '1' }, toolCall('read_note'));
          const minted = decodeJwt(seen.at(-1).slice('Bearer '.length));
          assert.deepEqual([minted.email, minted.groups], ['someone@example.com', groups]);
          assert.equal(minted.phone_number, undefined);
        }
      });
    }
  });
}
