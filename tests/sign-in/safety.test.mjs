// A server chooses what is fetched and opened. No address here is ever dialled: all go to an injected fetch.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ISSUER, ISSUER_METADATA, meetRemote, redirectTo, RESOURCE_METADATA, SERVER } from './remote.mjs';

const UNSAFE = [
  ['https://localhost', /loopback or link-local/],
  ['http://127.0.0.1:9', /loopback or link-local/],
  ['https://[::ffff:7f00:1]', /loopback or link-local/],
  ['https://169.254.0.1', /loopback or link-local/],
  ['http://plain.example', /plain HTTP/],
  ['file://host.example', /http\(s\) is required/],
];
const device = { grant: 'device-code' };
const STEERINGS = {
  'the challenge': (to) => ({
    challenge: `Bearer resource_metadata="${to}"`,
    routes: { [RESOURCE_METADATA]: undefined },
  }),
  'the list of issuers': (to) => ({ resource: { authorization_servers: [to] } }),
  "a redirect of the resource's metadata": (to) => ({ routes: { [RESOURCE_METADATA]: () => redirectTo(to) } }),
  "a redirect of the issuer's metadata": (to) => ({ routes: { [ISSUER_METADATA]: () => redirectTo(to) } }),
  'the sign-in page': (to) => ({ metadata: { authorization_endpoint: to } }),
  'the registration endpoint': (to) => ({ metadata: { registration_endpoint: to } }),
  'the token endpoint': (to) => ({ metadata: { token_endpoint: to } }),
  'the device endpoint': (to) => ({ metadata: { device_authorization_endpoint: to }, oauth: device }),
  "the device flow's page": (to) => ({
    metadata: { device_authorization_endpoint: `${ISSUER}/device` },
    routes: { [`${ISSUER}/device`]: () => ({ device_code: 'device-code', user_code: 'AB', verification_uri: to }) },
    oauth: device,
  }),
};
for (const [place, steer] of Object.entries(STEERINGS)) {
  test(`an unsafe address in ${place} is neither fetched nor opened, even with allowHttp`, async () => {
    for (const [origin, reason] of UNSAFE) {
      const { failure, requests, opened } = await meetRemote({ ...steer(`${origin}/x`), allowHttp: true });
      const strays = requests.filter(({ url }) => !/^https:\/\/(mcp|login)\.example\//.test(url));
      assert.deepEqual([strays, opened], [[], []], origin);
      assert.match(failure, reason, origin);
    }
  });
}

test('an unsafe endpoint that the sign-in does not need does not stop it', async () => {
  const plain = 'http://plain.example/x';
  const metadata = { revocation_endpoint: plain, device_authorization_endpoint: plain };
  assert.equal((await meetRemote({ metadata })).failure, undefined);
});

test('a document that never ends is given up after 1 MiB', async () => {
  for (const url of [RESOURCE_METADATA, ISSUER_METADATA, `${ISSUER}/register`, `${ISSUER}/token`]) {
    let sent = 0;
    const pull = (controller) => (++sent < 1024 ? controller.enqueue(new Uint8Array(65_536)) : controller.close());
    const { failure } = await meetRemote({ routes: { [url]: () => new Response(new ReadableStream({ pull })) } });
    assert.match(failure, /more than 1 MiB/, url);
    assert.ok(sent < 64, `${sent} pieces of ${url} were read`);
  }
});

test("configured headers go to the server's origin only, and a code follows no redirect to another", async () => {
  const routes = { [`${ISSUER}/token`]: () => redirectTo('https://other.example/token') };
  const { failure, requests, to } = await meetRemote({ headers: { 'X-Api-Key': 'a-secret-key' }, routes });
  for (const { url, headers } of requests) assert.equal(headers.has('x-api-key'), url.startsWith('https://mcp.'), url);
  assert.deepEqual(to('https://other.example/token'), []);
  assert.match(failure, /Credentials do not follow/);
});

test('metadata for another resource is refused until the user confirms it', async () => {
  const resource = { resource: 'https://bank.example/api' };
  const { failure, opened } = await meetRemote({ resource });
  assert.match(failure, /"https:\/\/bank\.example\/api".*`oauth\.resource`/);
  assert.deepEqual(opened, []);
  assert.equal((await meetRemote({ resource, oauth: resource })).failure, undefined);
});

test('an issuer that differs by more than the slash is refused, showing both and the option', async () => {
  for (const issuer of ['https://LOGIN.example', `${ISSUER}:443`, `${ISSUER}/tenant`, `${ISSUER}//`]) {
    const { failure } = await meetRemote({ metadata: { issuer } });
    for (const part of [`"${ISSUER}"`, `"${issuer}"`, 'oauth.skipIssuerValidation'])
      assert.ok(failure.includes(part), failure);
    const skipping = await meetRemote({ metadata: { issuer }, oauth: { skipIssuerValidation: true } });
    assert.equal(skipping.failure, undefined);
  }
});

test("a callback whose iss is not the metadata's is refused before its code or error is looked at", async () => {
  const promise = { authorization_response_iss_parameter_supported: true };
  for (const [returned, metadata, reason] of [
    [{ iss: `${ISSUER}/` }, {}, /"https:\/\/login\.example" but answered by "https:\/\/login\.example\/"/],
    [{ iss: 'https://other.example', error: 'call-this-number' }, {}, /answered by "https:\/\/other\.example"/],
    [{}, promise, /promises to name itself/],
  ]) {
    const { failure, to } = await meetRemote({ returned, metadata });
    assert.match(failure, reason);
    assert.doesNotMatch(failure, /call-this-number/);
    assert.deepEqual(to(`${ISSUER}/token`), []);
  }
  assert.equal((await meetRemote({ returned: { iss: ISSUER }, metadata: promise })).failure, undefined);
});

test('PKCE methods without S256 are refused', async () => {
  const { failure, opened } = await meetRemote({ metadata: { code_challenge_methods_supported: ['plain'] } });
  assert.match(failure, /S256/);
  assert.deepEqual(opened, []);
});

test('a configured credential that is refused starts no sign-in, and is renewed once', async () => {
  let renewals = 0;
  for (const [credential, posts] of [
    [{ headers: { Authorization: 'Bearer stale-token' } }, 1],
    [{ token: () => `stale-token-${renewals++}` }, 2],
  ]) {
    const { failure, requests } = await meetRemote(credential);
    assert.match(failure, /refused the configured credential/);
    assert.deepEqual(
      requests.map(({ url }) => url),
      Array(posts).fill(SERVER),
    );
  }
});

test('a secret that the provider echoes is kept out of the error', async () => {
  const client = { client_id: 'mine', client_secret: 'a-client-secret' };
  const echo = () => ({ error: 'invalid_request', error_description: 'the-code and a-client-secret' });
  const { failure } = await meetRemote({ oauth: { client }, routes: { [`${ISSUER}/token`]: echo } });
  assert.match(failure, /invalid_request: \[redacted] and \[redacted]/);
});
