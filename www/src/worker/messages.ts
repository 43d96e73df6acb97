// What the page and its worker tell each other. JSON-RPC travels as text, so that no number is rounded.
import type { BridgeEvent } from 'mcp-gangway';

export interface Target {
  url: string;
  headers: Record<string, string>;
  clientId: string;
  scope: string;
}

/** An HTTP request and what came of it, without credentials. It is reported again when its body has ended. */
export interface Exchange {
  id: string;
  method: string;
  url: string;
  /** The id of the JSON-RPC request that it carried. */
  requestId: unknown;
  /** Whether it went to the MCP server for MCP, rather than for a sign-in. */
  isMcp: boolean;
  hasSession: boolean;
  requestHeaders: string;
  /** Without a response: `hidden` if the server is up and the browser withheld its answer, else `unreachable`. */
  status: number | 'hidden' | 'unreachable';
  /** Until the response's headers. */
  ms: number;
  responseHeaders: string;
  /** Kept for a failure and for a plain answer to a JSON-RPC request. Tokens are in neither. */
  body: string;
  isOpen: boolean;
}

/** A worker has no `sessionStorage`, so it gets a copy of the sign-in's records and reports its changes. */
export interface Start {
  type: 'start';
  target: Target;
  records: Record<string, string | undefined>;
}

export type ToWorker = Start | { type: 'send'; text: string } | { type: 'close' };

export type StateEvent = Extract<BridgeEvent, { type: 'session' | 'signIn' }>;

/** The worker posts arrays of these. */
export type Report =
  | StateEvent
  | { type: 'message'; text: string }
  | { type: 'exchange'; exchange: Exchange }
  /** Seen in a response: an error of the server's own, by its message. */
  | { type: 'serverError'; message: string }
  /** Seen in a response: the result of an `initialize`, which the bridge keeps to itself when it replaces a session. */
  | { type: 'initializeResult'; result: unknown }
  | { type: 'stored'; key: string; record?: string }
  | { type: 'failed'; message: string };
