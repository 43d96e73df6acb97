import { Connection } from './connection.ts';
import { GangwayError } from './errors.ts';
import type { Destination } from './launch.ts';
import { lineReader, toLine } from './lines.ts';
import { load, type Platform } from './platform.ts';
import type { Transport } from './types.ts';

export function createTransport(platform: Platform, options: Destination): Transport {
  let connection: Connection | undefined;
  let opened: Promise<void> | undefined;
  let closed: Promise<void> | undefined;
  // The SDK runs a notification's handler a turn later than a response's, and would drop progress
  // that arrived in the same turn as its result.
  let delivered = Promise.resolve();
  const report = (error: unknown) => transport.onerror?.(error instanceof Error ? error : new Error(String(error)));
  const read = lineReader((json) => {
    delivered = delivered.then(() => transport.onmessage?.(JSON.parse(json))).catch(report);
  });
  const write = (bytes: Uint8Array) => {
    read(bytes);
    return true;
  };

  async function open(): Promise<void> {
    await load(platform);
    if (connection) throw new GangwayError('invalid_request', 'The transport has been started already.');
    connection = new Connection(platform, options, { write });
    closed = connection.closed.catch(report).then(async () => {
      connection = undefined;
      await delivered;
      transport.onclose?.();
    });
  }

  const transport: Transport = {
    start: () => (opened = open()),
    async send(message) {
      if (!connection) throw new GangwayError('closed', 'The transport is not open.');
      connection.send(toLine(JSON.stringify(message)));
    },
    async close() {
      // A failure to start has been reported by `start`.
      await opened?.catch(() => {});
      connection?.abandon();
      await closed;
    },
  };
  return transport;
}
