// The page's end of a bridge that runs in a worker.
import type { Transport } from '@modelcontextprotocol/client';
import type { BridgeEvent } from 'mcp-gangway';
import { readRecords, writeRecord } from './records.ts';
import type { FromWorker, Target, ToWorker } from './worker-messages.ts';

/** A transport for the SDK's client. It fails if the bridge refuses the target, or crashes. */
export function workerTransport(
  target: Target,
  onEvent: (event: BridgeEvent) => void,
  onFailure: (error: Error) => void,
): Transport {
  const worker = new Worker('worker.js', { type: 'module' });
  const { port1: port, port2: farEnd } = new MessageChannel();
  const tell = (message: ToWorker, transfer: Transferable[] = []) => worker.postMessage(message, transfer);
  const transport: Transport = {
    start: () =>
      new Promise((resolve, reject) => {
        port.onmessage = ({ data }) => transport.onmessage?.(data);
        const fail = (error: Error) => {
          reject(error);
          onFailure(error);
        };
        worker.onerror = () => fail(new Error('The bridge could not be loaded. Is the page still being served?'));
        worker.onmessage = ({ data }: MessageEvent<FromWorker>) => {
          if (data.type === 'ready') resolve();
          else if (data.type === 'failed') fail(new Error(data.message));
          else if (data.type === 'stored') writeRecord(target.url, data.key, data.record);
          else onEvent(data);
        };
        tell({ target, records: readRecords(target.url) }, [farEnd]);
      }),
    send: async (message) => port.postMessage(message),
    async close() {
      tell('close');
      port.close();
      transport.onclose?.();
    },
  };
  return transport;
}
