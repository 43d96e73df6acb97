// The official SDKs' clients reach six servers through the command and through the library.
import { describe, test } from 'node:test';
import { createTransport } from '../../pkg/node.js';
import { fileWith } from '../support/command.mjs';
import { connect, connectStdio, ERAS } from '../support/sdk.mjs';
import { startScene, useAll } from './scene.mjs';

const HOSTS = {
  command: (t, era, servers) =>
    connectStdio(t, era, ['--config', fileWith(t, JSON.stringify({ mcpServers: servers }), 'mcp.json')]),
  library: (t, era, servers) => connect(t, era, createTransport({ servers })),
};

describe('several servers', { concurrency: true }, () => {
  for (const [host, open] of Object.entries(HOSTS)) {
    for (const era of ERAS) {
      test(`a ${era} client uses them through the ${host}`, { concurrency: false }, async (t) => {
        const scene = await startScene(t);
        await useAll(t, await open(t, era, scene.servers), scene);
      });
    }
  }
});
