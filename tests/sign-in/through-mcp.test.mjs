// No browser opens and stderr is hidden, yet the official SDKs' clients get from no sign-in to a working call.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { createSandbox } from '../acceptance/faults/lib/sandbox.mjs';
import { startProtected } from '../several/scene.mjs';
import { until } from '../support/basics.mjs';
import { launchChromium } from '../support/chromium.mjs';
import { signInAt, startOidc } from '../support/oidc.mjs';
import { connectStdio, ERAS, TOOL_NAMES, WITHOUT_DISCOVERY } from '../support/sdk.mjs';

const chromium = await launchChromium({ after });
const namesOf = async ({ client }) =>
  (await client.listTools(undefined, { cacheMode: 'bypass' })).tools.map(({ name }) => name);

async function scene(t, era) {
  const oidc = await startOidc(t);
  const [server, sandbox] = [await startProtected(t, oidc), createSandbox()];
  const args = [server.url, '--no-browser', '--store', 'file'];
  const open = (options) =>
    connectStdio(t, era, args, { sandbox, ...(era === 'modern' && WITHOUT_DISCOVERY), ...options });
  return { server, sandbox, open };
}

describe('a sign-in through MCP alone', { concurrency: true }, () => {
  for (const era of ERAS) {
    test(`a ${era} client gets the link from the sign_in tool`, async (t) => {
      const { sandbox, open } = await scene(t, era);
      const peer = await open();
      assert.deepEqual(await namesOf(peer), ['sign_in']);
      await signInAt(chromium, /http\S+/.exec(await peer.text('sign_in'))[0]);
      await until(async () => (await namesOf(peer)).includes('echo'), "the server's tools");
      assert.equal(await peer.text('echo', { text: 'in' }), 'in');
      assert.deepEqual(sandbox.launches(), []);
    });

    test(`a ${era} client that opens URLs is asked to, and its call goes on`, async (t) => {
      const { server, open } = await scene(t, era);
      const visits = [];
      const openUrl = ({ url }) => (visits.push(signInAt(chromium, url)), { action: 'accept' });
      const peer = await open({ openUrl });
      assert.equal(await peer.text('echo', { text: 'in' }, { timeout: 180_000 }), 'in');
      assert.equal((await Promise.all(visits)).length, 1);
      assert.deepEqual([server.calls, await namesOf(peer)], [['echo'], TOOL_NAMES]);
    });
  }
});
