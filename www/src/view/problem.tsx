// An error, with who it came from and what can be done about it.
import { BridgeError, type LiveExchange, RequestError, ServerError } from '../failures.ts';
import { asArray, asObject, asText, type JsonObject } from '../json.ts';
import { ExchangeText } from './exchange.tsx';
import { Copyable, Disclosure, Json, Text, WebLink } from './parts.tsx';

const URL_ELICITATION_REQUIRED = -32042;
const PROTOCOL_HEADERS = [
  'Authorization',
  'Content-Type',
  'Last-Event-ID',
  'Mcp-Session-Id',
  'Mcp-Protocol-Version',
  'Mcp-Method',
  'Mcp-Name',
];

function CorsAdvice({ exchange }: { exchange: LiveExchange | undefined }) {
  const isKnown = (name: string) => [...PROTOCOL_HEADERS, 'Accept'].some((known) => known.toLowerCase() === name);
  const others = exchange?.value.requestHeaders.match(/^[^:]+/gm)?.filter((name) => !isKnown(name)) ?? [];
  const lines = [
    `Access-Control-Allow-Origin: ${location.origin}`,
    'Access-Control-Allow-Methods: GET, POST, DELETE',
    `Access-Control-Allow-Headers: ${[...PROTOCOL_HEADERS, ...others].join(', ')}`,
    'Access-Control-Expose-Headers: Mcp-Session-Id, WWW-Authenticate',
  ];
  return (
    <>
      <p>The server must answer OPTIONS without asking for a token, and send these on every response:</p>
      <Copyable text={lines.join('\n')} />
    </>
  );
}

function FromBridge({ error: { needsCors, exchange, code } }: { error: BridgeError }) {
  const status = exchange?.value.status;
  return (
    <>
      {needsCors &&
        (status === 'unreachable' ? (
          <Disclosure summary="If it is running, let this page call it">
            <CorsAdvice exchange={exchange} />
          </Disclosure>
        ) : (
          <CorsAdvice exchange={exchange} />
        ))}
      <p class="help">
        Reported by mcp-gangway (<code>{code}</code>), not by the server.
      </p>
    </>
  );
}

function FromServer({ error }: { error: JsonObject }) {
  const elicitations = error.code === URL_ELICITATION_REQUIRED ? asArray(asObject(error.data).elicitations) : [];
  return (
    <>
      {elicitations.map(asObject).map(({ message, url }) => (
        <>
          <Text text={asText(message) ?? ''} />
          <Text text={asText(url) ?? ''} isCode />
          <div class="actions">
            <WebLink url={asText(url) ?? ''} />
          </div>
        </>
      ))}
      <p class="help">JSON-RPC error {JSON.stringify(error.code)} from the server</p>
      {'data' in error && elicitations.length === 0 && <Json value={error.data} />}
      <Disclosure summary="Error as JSON">
        <Json value={error} />
      </Disclosure>
    </>
  );
}

export function Problem({ title, error }: { title?: string; error: Error }) {
  const exchange = error instanceof RequestError ? error.exchange : undefined;
  const status = exchange?.value.status;
  const isTelling =
    typeof status === 'number' && (status >= 400 || (error instanceof BridgeError && exchange?.value.body));
  return (
    <div class="problem" role="alert">
      {title && <strong>{title}</strong>}
      <Text text={error.message} />
      {error instanceof BridgeError && <FromBridge error={error} />}
      {error instanceof ServerError && <FromServer error={error.error} />}
      {isTelling && <ExchangeText exchange={exchange!} />}
    </div>
  );
}
