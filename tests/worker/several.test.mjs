// The official SDKs' clients reach six servers through the Worker.
import { describe, test } from 'node:test';
import { MACHINE, startScene, useAll } from '../several/scene.mjs';
import { ERAS, connectHttp } from '../support/sdk.mjs';
import { TOKEN, bearer, startGateway } from './scene.mjs';

describe('several servers', { concurrency: true }, () => {
  for (const era of ERAS) {
    test(`a ${era} client uses them through the Worker`, { concurrency: false }, async (t) => {
      const scene = await startScene(t);
      const clientCredentials = { clientId: MACHINE.client_id, clientSecret: MACHINE.client_secret };
      const servers = { ...scene.servers, notes: { url: scene.notes.url, clientCredentials } };
      const { url } = await startGateway(t, { token: TOKEN, servers });
      await useAll(t, await connectHttp(t, era, url, { headers: bearer() }), scene);
    });
  }
});
