// What whoever runs a gateway relies on: a rate limit, traces and the log.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { until } from '../support/basics.mjs';
import { ERAS } from '../support/sdk.mjs';
import { startIssuer } from './issuer.mjs';
import { startPlainServer } from './plain-server.mjs';
import { answerOf, bearer, fronting, openSession, openSocket, post, postModern, toolCall } from './scene.mjs';

const TRACE_ID = '4bf92f3577b34da6a3ce929d0e0e4736';
const TRACE = { traceparent: `00-${TRACE_ID}-00f067aa0ba902b7-01`, tracestate: 'vendor=one' };
const traceOf = ({ traceparent, tracestate } = {}) => ({ traceparent, tracestate });

for (const era of ERAS) {
  test(`the rate limit counts each caller's calls to a ${era} server, in batches and on WebSockets`, async (t) => {
    const [issuer, server] = [await startIssuer(t), await startPlainServer(t, era)];
    const gateway = await fronting(t, server, { jwt: issuer.options }, 'limited-entry.mjs');
    const [first, second] = [bearer(await issuer.sign({ sub: 'first' })), bearer(await issuer.sign({ sub: 'second' }))];
    const [session, socket] = [await openSession(gateway.url, first), await openSocket(t, gateway.url, first)];
    await (await session.send([toolCall('echo'), toolCall('echo')])).text();
    assert.ok((await answerOf(await postModern(gateway.url, toolCall('echo'), first))).result);

    const refusal = await session.send(toolCall('echo'));
    assert.deepEqual([refusal.status, refusal.headers.get('retry-after')], [429, '10']);
    assert.equal((await postModern(gateway.url, toolCall('echo'), first)).status, 429);
    assert.equal((await socket.ask(toolCall('echo'))).error.data.code, 'too_many_calls');
    assert.equal(server.runs.length, 3);
    assert.equal((await postModern(gateway.url, toolCall('echo'), second)).status, 200);
    const refused = () => gateway.logs().filter(({ type }) => type === 'refused');
    await until(() => refused().length === 3, 'the log');
    assert.ok(refused().every(({ sub, status }) => sub === 'first' && status === 429));
  });

  test(`a trace crosses to a ${era} server in both forms, and is in the log`, async (t) => {
    const server = await startPlainServer(t, era);
    const gateway = await fronting(t, server);
    const [session, socket] = [await openSession(gateway.url), await openSocket(t, gateway.url)];
    const withMeta = (_meta) => ({ ...toolCall('echo'), params: { name: 'echo', _meta } });
    const other = { traceparent: `00-${'1'.repeat(32)}-${'2'.repeat(16)}-00` };
    await answerOf(await post(gateway.url, toolCall('echo'), { ...session.headers, ...TRACE }));
    await answerOf(await post(gateway.url, withMeta(TRACE), { ...session.headers, ...other }));
    await answerOf(await postModern(gateway.url, toolCall('echo'), { ...bearer(), ...TRACE }));
    await socket.ask(withMeta(TRACE));
    const calls = () => server.seen.filter(({ method }) => method === 'tools/call');
    for (const { headers, params } of calls())
      assert.deepEqual([traceOf(headers), traceOf(params._meta)], [TRACE, TRACE]);

    await socket.ask(withMeta({ traceparent: `${TRACE.traceparent}\nx-injected\nyes` }));
    await socket.ask(withMeta({ ...TRACE, tracestate: 'a=1\nx-injected\nyes' }));
    assert.deepEqual(
      calls()
        .slice(4)
        .map(({ headers }) => [headers.traceparent, headers.tracestate, headers['x-injected']]),
      [
        [undefined, undefined, undefined],
        [TRACE.traceparent, undefined, undefined],
      ],
    );

    const lines = () => gateway.logs().filter(({ name }) => name === 'echo');
    await until(() => lines().length === 6, 'the log');
    assert.deepEqual(
      lines().map(({ traceId }) => traceId),
      [TRACE_ID, TRACE_ID, TRACE_ID, TRACE_ID, null, TRACE_ID],
    );
    const [inSession, again, , onSocket] = lines();
    assert.deepEqual([inSession.server, inSession.session.length], ['upstream', 12]);
    assert.ok(inSession.session === again.session && again.session !== onSocket.session);
    assert.ok(!session.id.includes(inSession.session) && !gateway.output().includes(session.id));
  });
}

test('a caller who is not let in is logged, without the token', async (t) => {
  const gateway = await fronting(t, await startPlainServer(t, 'modern'));
  await postModern(gateway.url, toolCall('echo'), bearer('almost right'));
  const { type, status, code, reason } = await until(() => gateway.logs()[0], 'the line');
  assert.deepEqual([type, status, code, reason], ['refused', 401, 'unauthorized', 'The token is wrong.']);
  assert.doesNotMatch(gateway.output(), /almost right/);
});

test('the server is told who calls, unless the options say otherwise', async (t) => {
  for (const [headers, expected] of [
    [{}, /^mcp-gangway\/\d/],
    [{ 'User-Agent': 'ours' }, /^ours$/],
  ]) {
    const server = await startPlainServer(t, 'modern');
    await postModern((await fronting(t, server, { upstream: { headers } })).url, toolCall('echo'));
    assert.match(server.seen.at(-1).headers['user-agent'], expected);
  }
});
