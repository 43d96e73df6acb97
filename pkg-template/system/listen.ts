import type { RequestListener, Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { load } from './builtin.ts';

export interface Listener {
  port: number;
  close(): void;
}

export async function listen(port: number, host: string, onRequest?: RequestListener): Promise<Listener> {
  const server: Server = load('node:http').createServer(onRequest);
  await new Promise<void>((resolve, reject) => server.once('error', reject).listen(port, host, resolve));
  return { port: (server.address() as AddressInfo).port, close: () => server.close().closeAllConnections() };
}
