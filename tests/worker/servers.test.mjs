// Several servers behind one gateway, each with its own credential.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decodeJwt } from 'jose';
import { CLI, finish, until } from '../support/basics.mjs';
import { startOidc } from '../support/oidc.mjs';
import { ERAS, connectHttp, startServer } from '../support/sdk.mjs';
import { startIssuer } from './issuer.mjs';
import { TOKEN, answerOf, bearer, openSession, post, postModern, request, startGateway, toolCall } from './scene.mjs';

/** A server that notes the credential of every request. */
async function watched(t, era) {
  const seen = new Set();
  const server = await startServer(t, era, { guard: ({ headers }) => void seen.add(headers.authorization) });
  return Object.assign(server, { seen });
}

const prefixesOf = (tools) => [...new Set(tools.map(({ name }) => name.split('_')[0]))];

test('each server sees its own credential and no other, from clients of both eras', async (t) => {
  const machine = (client_id) => ({
    client_id,
    client_secret: 'a secret',
    grant_types: ['client_credentials'],
    redirect_uris: [],
    response_types: [],
  });
  const oidc = await startOidc(t, { clients: [machine('third'), machine('fourth')] });
  const asMachine = (clientId) => ({
    clientCredentials: {
      clientId,
      clientSecret: 'a secret',
      resource: oidc.issuer,
      tokenEndpoint: `${oidc.issuer}/token`,
    },
  });
  const credentials = {
    first: { mint: true },
    second: { mint: { audience: 'urn:second', scopes: ['write'] } },
    third: asMachine('third'),
    fourth: asMachine('fourth'),
    fixed: { headers: { Authorization: 'Bearer fixed' } },
    open: { prefix: 'public' },
  };
  const [running, servers] = [{}, {}];
  for (const [index, [name, options]] of Object.entries(credentials).entries()) {
    running[name] = await watched(t, ERAS[index % 2]);
    servers[name] = { url: running[name].url, ...options };
  }
  const { stdout: key } = await finish(t, process.execPath, [CLI, 'keygen']);
  const gateway = await startGateway(t, { token: TOKEN, servers, mint: { keys: [key] } });

  for (const era of ERAS) {
    const peer = await connectHttp(t, era, gateway.url, { headers: bearer() });
    const prefixes = prefixesOf((await peer.client.listTools()).tools);
    assert.deepEqual(prefixes, ['first', 'second', 'third', 'fourth', 'fixed', 'public']);
    for (const prefix of prefixes) assert.equal(await peer.text(`${prefix}_echo`, { text: prefix }), prefix);
    for (const prefix of ['first', 'second']) assert.equal(await peer.text(`${prefix}_elicit`), 'accept teal');
  }
  const claimed = (name, claim) => [...new Set([...running[name].seen].map((it) => decodeJwt(it.slice(7))[claim]))];
  assert.deepEqual(claimed('first', 'aud'), [servers.first.url]);
  assert.deepEqual([claimed('second', 'aud'), claimed('second', 'scope')], [['urn:second'], ['write']]);
  assert.deepEqual([claimed('third', 'client_id'), claimed('fourth', 'client_id')], [['third'], ['fourth']]);
  assert.deepEqual([[...running.fixed.seen], [...running.open.seen]], [['Bearer fixed'], [undefined]]);
});

test("a policy's servers hold for lists and calls, in an open session and after a restart", async (t) => {
  const [issuer, notes, pay, moved] = await Promise.all([
    startIssuer(t),
    ...[1, 2, 3].map(() => watched(t, 'handshake')),
  ]);
  const options = { jwt: issuer.options, servers: { notes: { url: notes.url }, pay: { url: pay.url } } };
  const gateway = await startGateway(t, options, 'policy-entry.mjs');
  const tokenFor = async (may) => bearer(await issuer.sign({ may }));
  const session = await openSession(gateway.url, await tokenFor({ servers: ['notes'] }));
  const inSession = async (may, message) =>
    answerOf(await post(gateway.url, message, { ...session.headers, ...(await tokenFor(may)) }));
  const modern = async (may, message) => answerOf(await postModern(gateway.url, message, await tokenFor(may)));
  const expectOnlyNotes = async (ask) => {
    const may = { servers: ['notes'] };
    assert.equal((await ask(may, toolCall('pay_read_note'))).error.data.code, 'tool_hidden');
    assert.deepEqual(prefixesOf((await ask(may, request('tools/list'))).result.tools), ['notes']);
  };

  for (const ask of [inSession, modern]) await expectOnlyNotes(ask);
  assert.equal(pay.seen.size, 0, 'a server that is not allowed is not even opened');
  await gateway.restart();
  for (const ask of [inSession, modern]) {
    const { tools } = (await ask({ readOnly: true }, request('tools/list'))).result;
    assert.deepEqual(
      tools.map(({ name }) => name),
      ['notes_read_note', 'pay_read_note'],
    );
    assert.ok((await ask({ tools: ['pay_*'] }, toolCall('pay_read_note'))).result);
    await expectOnlyNotes(ask);
  }
  assert.deepEqual(pay.calls, ['read_note', 'read_note']);

  await gateway.restart({ ...options, servers: { ...options.servers, pay: { url: moved.url } } });
  assert.ok((await inSession({}, toolCall('pay_read_note'))).result);
  assert.equal(moved.sessions.size, 1, "the old server's session does not follow");
});

test('a mistake names its server and its field', async (t) => {
  const url = 'https://mcp.example/mcp';
  const mistakes = [
    [{ servers: { a: { url, ignoreTool: [] } } }, 'servers.a.ignoreTool'],
    [{ servers: { b: { url, mint: true } } }, 'servers.b.mint'],
    [{ servers: { c: { url, prefix: 'c_' } } }, 'servers.c.prefix'],
    [{ servers: { d: { url } }, upstream: { url } }, 'excludes `upstream`'],
  ];
  let gateway;
  for (const [options, named] of mistakes) {
    if (gateway) await gateway.restart({ token: TOKEN, ...options });
    gateway ??= await startGateway(t, { token: TOKEN, ...options });
    assert.equal((await post(gateway.url, request('ping'))).status, 503);
    await until(() => gateway.output().includes(named), named);
  }
});
