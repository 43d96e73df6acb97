import { at } from '../support/basics.mjs';
import { launch } from '../support/command.mjs';

export const SERVER = [process.execPath, at('tests', 'headless', 'protected-server.ts')];
export const script = (code) => [process.execPath, '-e', code];

export const seenIn = (result) => JSON.parse(result.content[0].text);

/** Runs the protected server and shakes hands. `whoami()` tells what the server sees. */
export async function running(t, flags = [], serverFlags = [], options = {}) {
  const client = launch(t, ['run', ...flags, '--', ...SERVER, ...serverFlags], options);
  await client.handshake();
  return Object.assign(client, { whoami: async () => seenIn(await client.result(client.call('whoami'))) });
}
