// The package's interface, the same in every runtime. The build binds `#platform` to one host.
import { platform } from '#platform';
import * as issuer from './issuer.ts';
import * as port from './port.ts';
import * as pair from './stream-pair.ts';
import * as transport from './transport.ts';
import type {
  Bridge,
  BridgeOptions,
  Issuer,
  IssuerOptions,
  Port,
  PortConnection,
  SeveralServersOptions,
  Transport,
} from './types.ts';

export { type ErrorCode, GangwayError } from './errors.ts';
export { memoryStore } from './stores.ts';
export type * from './types.ts';
export { popupSignIn, redirectSignIn, relaySignInReturn, sessionStore } from './web.ts';

/**
 * Opens a bridge to an MCP server, or to several, as a pair of byte streams of newline-delimited JSON-RPC.
 * Nothing is sent until the first message is written.
 */
export const createBridge = (options: BridgeOptions | SeveralServersOptions): Promise<Bridge> =>
  pair.createBridge(platform, options);

/**
 * Serves a `MessagePort`, `Worker` or `WebSocket`, one JSON-RPC message per port message.
 * A peer that posts objects gets objects, and one that posts text gets text.
 */
export const connectPort = (peer: Port, options: BridgeOptions | SeveralServersOptions): Promise<PortConnection> =>
  port.connectPort(platform, peer, options);

/** A transport for `client.connect()` of the official SDK, 1.x or 2.x. */
export const createTransport = (options: BridgeOptions | SeveralServersOptions): Transport =>
  transport.createTransport(platform, options);

/** An issuer of RS256 tokens whose key lives in memory, for a server that you run yourself. */
export const createIssuer = (options?: IssuerOptions): Promise<Issuer> => issuer.createIssuer(platform, options);
