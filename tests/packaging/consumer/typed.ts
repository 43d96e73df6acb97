// Must compile without the DOM's types.
import { type BridgeEvent, connectPort, createBridge, createIssuer, createTransport, GangwayError } from 'mcp-gangway';
import { fileStore, systemBrowser } from 'mcp-gangway/node';
import WsSocket from 'ws';

const url = new URL('http://127.0.0.1/mcp');
const statusOf = (event: BridgeEvent): number | null => (event.type === 'http' ? event.status : null);

createTransport({ url, fetch, onEvent: statusOf }).onmessage = ({ id }) => id;
createTransport({ url, store: fileStore(), oauth: { userAgent: systemBrowser() } });

const issuer = await createIssuer();
const bridge = await createBridge({ url, token: issuer.credential({ aud: url.href }), headers: new Headers() });
export const text: ReadableStream<string> = new ReadableStream<Uint8Array>()
  .pipeThrough(bridge)
  .pipeThrough(new TextDecoderStream());
export const kid: string | undefined = issuer.jwks().keys[0]?.kid;

await connectPort(new MessageChannel().port1, { url });
await connectPort(new WebSocket(url), { url });
await connectPort(new WsSocket(url), { url });

// @ts-expect-error There is no such option.
await createBridge({ url, header: {} });
// @ts-expect-error There is no such code.
export const isKnown = (error: unknown) => error instanceof GangwayError && error.code === 'unheard_of';
