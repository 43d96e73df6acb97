// `run` and `check -- <command>`: start a server that trusts an issuer of ours, and let ourselves in.
import { Connection } from '../core/connection.ts';
import type { HttpClient } from '../core/http.ts';
import type { BridgeOptions } from '../core/types.ts';
import { systemDefaults } from '../system/defaults.ts';
import { listen } from '../system/listen.ts';
import { hasProxy, proxyVariable } from '../system/proxy.ts';
import { socketClient } from '../system/socket-client.ts';
import { type Arguments, parsePort, usageError } from './arguments.ts';
import { SIGN_IN_FLAGS } from './flags.ts';
import { hasAuthorization } from './headers.ts';
import { claimsOf, lifetimeOf, startIssuer } from './issuer.ts';
import { networkOptions } from './network.ts';
import { findListener, startServer } from './server.ts';
import { type OwnServer, relayOptions, type Target } from './target.ts';

/** How long a broken connection goes unreported, in case the server is dying and its exit says more. */
const EXIT_PATIENCE_MS = 1000;

const ADVICE =
  'The server must verify tokens with the keys at OAUTH_JWKS_URL, and expect OAUTH_ISSUER and OAUTH_AUDIENCE. ' +
  'If it reads other variables, set them with --env. If it wants more of a token, see --audience, --scope and --claim.';

type Placeholders = Partial<Record<'port' | 'issuer' | 'jwks_url' | 'audience', string>>;

const fill = (text: string, values: Placeholders) =>
  text.replace(/\{(port|issuer|jwks_url|audience)\}/g, (whole, name: keyof Placeholders) => values[name] ?? whole);

async function choosePort(args: Arguments): Promise<number> {
  const named = args.text('port') ?? (process.env['BRIDGE_GATEWAY_PORT'] || undefined);
  const wanted = named === undefined ? 0 : parsePort(named, args.has('port') ? '--port' : 'BRIDGE_GATEWAY_PORT');
  const isTaken = wanted > 0 && (await findListener(wanted)) !== undefined;
  const probe = isTaken ? undefined : await listen(wanted, '127.0.0.1').catch(() => undefined);
  if (!probe)
    throw usageError(
      `Port ${wanted} is in use or not allowed. Stop what listens there, or choose another with --port.`,
    );
  probe.close();
  return probe.port;
}

function environmentOf(args: Arguments, values: Placeholders): NodeJS.ProcessEnv {
  // Many libraries would send even the request for our keys to a proxy, which cannot reach them.
  const unproxied = [proxyVariable('no_proxy'), '127.0.0.1'].filter(Boolean).join(',');
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^OAUTH_INTROSPECT_/i.test(name))),
    ...(hasProxy() && proxyVariable('no_proxy') !== '*' && { no_proxy: unproxied, NO_PROXY: unproxied }),
    PORT: values.port,
    OAUTH_ISSUER: values.issuer,
    OAUTH_JWKS_URL: values.jwks_url,
    OAUTH_AUDIENCE: values.audience,
    ...Object.fromEntries(args.pairs('env').map(([name, value]) => [name, fill(value, values)])),
  };
}

/** Throws what the core would say about the options. A bridge that gets no input sends nothing. */
function vet(options: BridgeOptions): void {
  new Connection({ ...systemDefaults, http: () => socketClient({}) }, options, { write: () => true }).end();
}

function watching(client: HttpClient, onRefusal: () => void): HttpClient {
  return {
    ...client,
    send: (request, handler) =>
      client.send(request, {
        head(status, headers) {
          if (status === 401) onRefusal();
          handler.head(status, headers);
        },
        chunk: (bytes) => handler.chunk(bytes),
        end: () => handler.end(),
        fail: (error) => void setTimeout(() => handler.fail(error), EXIT_PATIENCE_MS),
      }),
  };
}

export async function localTarget(args: Arguments, words: string[]): Promise<Target & { server: OwnServer }> {
  if (words.length > 0 || !args.command?.[0])
    throw usageError("Put the server's command after --, as in: run -- node server.js");
  args.refuse(SIGN_IN_FLAGS, 'is for a sign-in, which a server started here does not need');
  const [ttlSeconds, readyTimeoutMs] = [lifetimeOf(args), (args.duration('ready-timeout') ?? 45_000) || Infinity];
  const issuer = await startIssuer(ttlSeconds);
  const port = await choosePort(args);
  const origin = `http://localhost:${port}`;
  const url = origin + (args.text('path') ?? '/mcp').replace(/^\/?/, '/');
  const known = { port: String(port), issuer: issuer.url, jwks_url: issuer.jwksUrl };
  const values = { ...known, audience: fill(args.text('audience') ?? url, known) };
  const [claims, network, options] = [
    claimsOf(args, values.audience),
    networkOptions(args, url),
    relayOptions(args, url),
  ];
  vet(options);

  const command = args.command.map((word) => fill(word, values));
  const { ready, failed, stop } = startServer(command, environmentOf(args, values), port, readyTimeoutMs);
  const token = async () => {
    // A token must not run out while its request waits for the boot.
    if (ttlSeconds * 1000 < 2 * readyTimeoutMs) await ready;
    return issuer.mint(claims);
  };
  const hasOwnCredential = options.getHeaders || hasAuthorization(options.headers);
  let onRefusal = () => {};
  const refused = new Promise<void>((resolve) => (onRefusal = resolve));
  const triesForgeries = !args.has('no-auth-checks');
  const pinned = { host: new URL(origin).host, address: ready };
  const http = () => watching(socketClient({ ...network, proxyLoopback: false, pinned }), onRefusal);
  return {
    platform: { ...systemDefaults, http },
    options: hasOwnCredential ? options : { ...options, token },
    server: {
      failed,
      refused,
      advice: hasOwnCredential ? undefined : ADVICE,
      // After the boot, which must not use up the time that `check` allows for an answer.
      forgeries: () => ready.then(() => (triesForgeries ? issuer.forge(claims) : [])),
      stop: () => stop().finally(issuer.close),
    },
  };
}
