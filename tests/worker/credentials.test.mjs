// How the gateway gets into the server, and what never crosses it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createRemoteJWKSet, decodeProtectedHeader, jwtVerify } from 'jose';
import { CLI, finish } from '../support/basics.mjs';
import { startOidc } from '../support/oidc.mjs';
import { startServer } from '../support/sdk.mjs';
import { startIssuer } from './issuer.mjs';
import { TOKEN, answerOf, bearer, fronting, openSession, postModern, startGateway, toolCall } from './scene.mjs';

const tokenOf = (request) => request.headers.authorization?.slice('Bearer '.length);
const readNote = async (url, headers) => answerOf(await postModern(url, toolCall('read_note'), headers));

test("the caller's token and cookies never go up, and the server's never come down", async (t) => {
  const [seen, state] = [[], { refuses: false }];
  const guard = (request, response) => {
    seen.push(request.headers);
    response.setHeader('set-cookie', 'upstream=cookie');
    if (!state.refuses) return false;
    return response.writeHead(401, { 'www-authenticate': 'Bearer realm="inner"' }).end(`inner ${tokenOf(request)}`);
  };
  const server = await startServer(t, 'modern', { guard });
  const gateway = await fronting(t, server, { upstream: { headers: bearer('upstream-key') } });
  const caller = { ...bearer(), cookie: 'caller=cookie' };
  const session = await openSession(gateway.url, caller);
  for (state.refuses of [false, true]) {
    for (const response of [
      await postModern(gateway.url, toolCall('read_note'), caller),
      await session.send(toolCall('read_note')),
    ]) {
      const text = await response.text();
      assert.equal(response.status, 200);
      assert.match(text, state.refuses ? /refused the gateway's own credential/ : /a note/);
      assert.doesNotMatch(JSON.stringify([...response.headers]) + text, /upstream|inner|127\.0\.0\.1/);
    }
  }
  assert.ok(seen.every(({ authorization }) => authorization === 'Bearer upstream-key'));
  assert.doesNotMatch(JSON.stringify(seen), /caller=|shared/);
  assert.doesNotMatch(gateway.output(), /upstream-key/);
});

test('minted tokens name the caller, exceed nobody, and outlive a rotation of keys', async (t) => {
  const keygen = async () => (await finish(t, process.execPath, [CLI, 'keygen'])).stdout;
  const [oldKey, newKey, issuer, tokens] = [await keygen(), await keygen(), await startIssuer(t), []];
  const server = await startServer(t, 'modern', { guard: (request) => void tokens.push(tokenOf(request)) });
  const options = (keys) => ({
    upstream: { url: server.url },
    token: TOKEN,
    jwt: issuer.options,
    mint: { keys, subject: 'robot', scopes: ['read', 'write'] },
  });
  const gateway = await startGateway(t, options([oldKey]));
  const verify = async (token) => {
    const keys = createRemoteJWKSet(new URL('/.well-known/jwks.json', gateway.url));
    return (await jwtVerify(token, keys, { issuer: gateway.origin, audience: server.url })).payload;
  };
  const cases = [
    [bearer(await issuer.sign({ sub: 'first', scope: 'read admin' })), 'first', 'read'],
    [bearer(await issuer.sign({ sub: 'first', scope: undefined })), 'first', undefined],
    [bearer(await issuer.sign({ sub: 'second', scope: undefined, scp: ['write'] })), 'second', 'write'],
    [bearer(), 'robot', 'read write'],
  ];
  for (const [headers, ...expected] of cases) {
    for (const call of [
      () => readNote(gateway.url, headers),
      async () => (await openSession(gateway.url, headers)).echo('x'),
    ]) {
      await call();
      const { sub, scope, iat, exp } = await verify(tokens.at(-1));
      assert.deepEqual([sub, scope, exp - iat], [...expected, 300]);
    }
  }

  const earlier = tokens.at(-1);
  await gateway.restart(options([newKey, oldKey]));
  await readNote(gateway.url);
  assert.notEqual(decodeProtectedHeader(tokens.at(-1)).kid, decodeProtectedHeader(earlier).kid);
  for (const token of [earlier, tokens.at(-1)]) assert.equal((await verify(token)).sub, 'robot');
});

test('all callers share one client-credentials token, and one renewal', async (t) => {
  const client = { client_id: 'gateway', client_secret: 'its secret', redirect_uris: [], response_types: [] };
  const oidc = await startOidc(t, { clients: [{ ...client, grant_types: ['client_credentials'] }] });
  const [used, revoked] = [new Set(), new Set()];
  async function guard(request, response) {
    if (request.url.startsWith('/.well-known/'))
      return response.end(JSON.stringify({ resource: server.url, authorization_servers: [oidc.issuer] }));
    const token = tokenOf(request);
    if (revoked.has(token) || !(await oidc.verify(token, server.url).catch(() => false)))
      return response.writeHead(401).end();
    used.add(token);
    return false;
  }
  const server = await startServer(t, 'modern', { guard });
  const clientCredentials = { clientId: 'gateway', clientSecret: 'its secret', scope: 'notes:read' };
  const { url } = await fronting(t, server, { upstream: { clientCredentials } });
  for (const grants of [1, 2]) {
    const answers = await Promise.all(Array.from({ length: 20 }, () => readNote(url)));
    assert.deepEqual(
      answers.filter(({ error }) => error),
      [],
    );
    assert.equal(await (await openSession(url)).echo('x'), 'x');
    assert.equal(oidc.requests.filter(({ route }) => route === 'token').length, grants);
    used.forEach((token) => revoked.add(token));
  }
});
