// A server that we start, and tell to trust an issuer of ours. `run`, `check` and `startServer` stand on it.
import { GangwayError, inCore } from '../core/errors.ts';
import type { HttpClient } from '../core/http.ts';
import { tokenLifetime } from '../generated/gangway.js';
import type { Forgery } from '../generated/twins.ts';
import { listen } from './listen.ts';
import { startIssuer } from './local-issuer.ts';
import { hasProxy, proxyVariable } from './proxy.ts';
import { findListener, type ServerProcess, startProcess } from './server-process.ts';
import type { Claims, ServerOptions } from './server-types.ts';
import { type NetworkOptions, socketClient } from './socket-client.ts';

export interface PlannedServer {
  url: string;
  /** Returns at once, so that a client can be served during the boot. */
  boot(): BootedServer;
}

export interface BootedServer extends ServerProcess {
  mint(claims: Claims): Promise<string>;
  /** Tokens with those claims that are each wrong in one way. */
  forge(claims: Claims): Promise<Forgery[]>;
  /** Its connections wait until the server listens. */
  http(network?: NetworkOptions): HttpClient;
}

type Placeholders = Partial<Record<'port' | 'issuer' | 'jwks_url' | 'audience', string>>;

const fill = (text: string, values: Placeholders) =>
  text.replace(/\{(port|issuer|jwks_url|audience)\}/g, (whole, name: keyof Placeholders) => values[name] ?? whole);

async function choosePort(wanted: number, optionName: string): Promise<number> {
  const isTaken = wanted > 0 && (await findListener(wanted)) !== undefined;
  const probe = isTaken ? undefined : await listen(wanted, '127.0.0.1').catch(() => undefined);
  if (!probe) {
    const advice = `Stop what listens there, or choose another with ${optionName}`;
    throw new GangwayError('invalid_option', `Port ${wanted} is in use or not allowed. ${advice}.`);
  }
  probe.close();
  return probe.port;
}

function environmentOf(own: Record<string, string>, values: Placeholders): NodeJS.ProcessEnv {
  // Many libraries would send even the request for our keys to a proxy, which cannot reach them.
  const unproxied = [proxyVariable('no_proxy'), '127.0.0.1'].filter(Boolean).join(',');
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^OAUTH_INTROSPECT_/i.test(name))),
    ...(hasProxy() && proxyVariable('no_proxy') !== '*' && { no_proxy: unproxied, NO_PROXY: unproxied }),
    PORT: values.port,
    OAUTH_ISSUER: values.issuer,
    OAUTH_JWKS_URL: values.jwks_url,
    OAUTH_AUDIENCE: values.audience,
    ...Object.fromEntries(Object.entries(own).map(([name, value]) => [name, fill(value, values)])),
  };
}

/** Starts nothing but the issuer. The module must have been loaded. `names` are the caller's words for the options. */
export async function planServer(
  command: string[],
  options: ServerOptions,
  names?: Record<string, string>,
): Promise<PlannedServer> {
  const nameOf = (option: keyof ServerOptions) => names?.[option] ?? `\`${option}\``;
  const ttlSeconds = inCore(() => tokenLifetime(options.ttlSeconds, names));
  const readyTimeoutMs = (options.readyTimeoutMs ?? 45_000) || Infinity;
  // The issuer listens first, or it might be given the very port that was found free.
  const issuer = await startIssuer(ttlSeconds);
  const port = await choosePort(options.port ?? 0, nameOf('port')).catch((error: unknown) => {
    issuer.close();
    throw error;
  });
  const origin = `http://localhost:${port}`;
  const url = origin + (options.path ?? '/mcp').replace(/^\/?/, '/');
  const known = { port: String(port), issuer: issuer.url, jwks_url: issuer.jwksUrl };
  const values = { ...known, audience: fill(options.audience ?? url, known) };
  const asJson = (claims: Claims) => JSON.stringify({ aud: values.audience, ...claims });

  function boot(): BootedServer {
    const env = environmentOf(options.env ?? {}, values);
    const lateAdvice = `It must listen on the port in PORT; or name its port with ${nameOf('port')}, or raise ${nameOf('readyTimeoutMs')}`;
    const { ready, failed, stop } = startProcess(
      { command: command.map((word) => fill(word, values)), env, cwd: options.cwd },
      { port, readyTimeoutMs, lateAdvice, onOutput: options.onOutput },
    );
    const pinned = { host: new URL(origin).host, address: ready };
    return {
      ready,
      failed,
      stop: () => stop().finally(issuer.close),
      async mint(claims) {
        // A token must not run out while its request waits for the boot.
        if (ttlSeconds * 1000 < 2 * readyTimeoutMs) await ready;
        return issuer.mint(asJson(claims));
      },
      forge: (claims) => issuer.forge(asJson(claims)),
      http: (network) => socketClient({ ...network, proxyLoopback: false, pinned }),
    };
  }
  return { url, boot };
}
