import { test } from 'node:test';
import { ERAS, WITHOUT_DISCOVERY, connectStdio, exercise, startServer } from '../support/sdk.mjs';

for (const clientEra of ERAS) {
  for (const serverEra of ERAS) {
    test(`a ${clientEra} client works with a ${serverEra} server, with no flag`, async (t) => {
      const server = await startServer(t, serverEra);
      const options = clientEra === 'modern' && serverEra === 'handshake' ? WITHOUT_DISCOVERY : undefined;
      await exercise(t, await connectStdio(t, clientEra, [server.url], options), server);
    });
  }
}
