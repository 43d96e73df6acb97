// Client JSON, keys and tokens in files, as people save them.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { jwtVerify } from 'jose';
import { KEY_PAIRS } from '../support/algorithms.mjs';
import { scratch } from '../support/basics.mjs';
import { atStep, protect } from './scene.mjs';

const untidy = (text) => `\uFEFF ${text.replaceAll('\n', ' \r\n')} \r\n\r\n`;

/** A provider that gives a token to any machine, and a file that the flags made by `flagsFor` point to. */
async function scene(t, content, flagsFor) {
  const file = join(scratch(t), 'input');
  writeFileSync(file, content);
  const issue = (x) =>
    authority.sendTokens(x, authority.grants.issue(authority.grants.open({ scopes: [] }), { lifetime: 3600 }));
  const { authority, user } = await protect(t, {
    args: flagsFor(file),
    authority: { intercept: atStep('token', issue) },
  });
  return { authority, user, file };
}

const asClient = (file) => ['--client-credentials', '--static-oauth-client-info', `@${file}`];

test('untidy client JSON names the same client', async (t) => {
  const json = JSON.stringify({ client_id: ' robot', client_secret: 'a-secret ' }, null, 2);
  const { authority, user } = await scene(t, untidy(json), asClient);
  await user.join();
  assert.equal(authority.seen('token')[0].headers.authorization, `Basic ${btoa('robot:a-secret')}`);
});

test('client JSON that cannot be read is refused by cause, without its secret', async (t) => {
  const { user, file } = await scene(t, '', asClient);
  for (const [content, cause] of [
    [Buffer.from('\uFEFF{"client_id":"robot"}', 'utf16le'), /not UTF-8/],
    ['{"client_secret": a-secret}', /not valid JSON/],
    ['{"clientId":"robot"}', /needs a "client_id"/],
  ]) {
    writeFileSync(file, content);
    const { code, stderr } = await user.run('login');
    assert.equal(code, 2);
    assert.match(stderr, cause);
    assert.doesNotMatch(stderr, /a-secret/);
  }
});

for (const [algorithm, { privateKey, publicKey }] of Object.entries(KEY_PAIRS)) {
  test(`an untidy key signs with ${algorithm}`, async (t) => {
    const client = ['--client-credentials', '--client-id', 'robot', '--signing-algorithm', algorithm];
    const pem = untidy(privateKey.export({ type: 'pkcs8', format: 'pem' }));
    const { authority, user } = await scene(t, pem, (file) => [...client, '--private-key-file', file]);
    await user.join();
    const assertion = authority.seen('token')[0].fields.client_assertion;
    const { payload } = await jwtVerify(assertion, publicKey, { algorithms: [algorithm] });
    assert.deepEqual([payload.sub, payload.aud], ['robot', authority.origin]);
  });
}

test("a workload's token is read afresh for each grant", async (t) => {
  const { authority, user, file } = await scene(t, untidy('first.workload.jwt'), (it) => ['--jwt-bearer-file', it]);
  const client = await user.join();
  writeFileSync(file, 'second.workload\r\n.jwt\n');
  authority.grants.expireAccessTokens();
  await client.result(client.call());
  assert.deepEqual(
    authority.seen('token').map(({ fields }) => fields.assertion),
    ['first.workload.jwt', 'second.workload.jwt'],
  );
});
