// Runs the snippets of docs/worker.md on workerd.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { decodeJwt } from 'jose';
import { CLI, finish, scratch } from '../support/basics.mjs';
import { blocksOf, page } from '../support/manual.mjs';
import { startServer } from '../support/sdk.mjs';
import { startIssuer } from './issuer.mjs';
import { answerOf, bearer, initialize, postModern, startWorker, toolCall } from './scene.mjs';

test("the manual's gateway serves a caller, by request and by its WebSocket", async (t) => {
  const [issuer, seen] = [await startIssuer(t), []];
  const server = await startServer(t, 'modern', { guard: ({ headers }) => void seen.push(headers.authorization) });
  const entry = join(scratch(t), 'index.js');
  writeFileSync(entry, blocksOf(page('worker'), 'js')[0]);
  const { stdout: SIGNING_KEY } = await finish(t, process.execPath, [CLI, 'keygen']);
  const { url } = await startWorker(t, entry, () => ({ UPSTREAM_URL: server.url, ISSUER: issuer.url, SIGNING_KEY }));
  const token = await issuer.sign();
  const call = async (name) => answerOf(await postModern(url, toolCall(name), bearer(token)));

  assert.equal((await call('read_note')).result.content[0].text, 'a note');
  assert.equal(decodeJwt(seen[0].slice('Bearer '.length)).sub, 'someone');
  assert.equal((await call('delete_note')).error.data.code, 'tool_hidden');

  const open = new Function('url', 'token', `${blocksOf(page('worker'), 'js socket')[0]} return socket;`);
  const socket = open(url, token);
  t.after(() => socket.close());
  await once(socket, 'open');
  socket.send(JSON.stringify(initialize()));
  const [{ data }] = await once(socket, 'message');
  assert.ok(JSON.parse(data).result.capabilities.tools);
});
