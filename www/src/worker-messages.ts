// What the page and its worker tell each other beside the port, which carries only JSON-RPC.
import type { BridgeEvent } from 'mcp-gangway';

export interface Target {
  url: string;
  headers: Record<string, string>;
  clientId: string;
  scope: string;
}

/** Sent once, with the port. A worker has no `sessionStorage`, so it gets a copy and reports its changes. */
export interface Start {
  target: Target;
  records: Record<string, string | undefined>;
}

export type ToWorker = Start | 'close';

export type FromWorker =
  | BridgeEvent
  | { type: 'ready' }
  | { type: 'failed'; message: string }
  | { type: 'stored'; key: string; record?: string };
