// `run` and `check -- <command>`: start a server that trusts an issuer of ours, and let ourselves in.
import { inCore } from '../core/errors.ts';
import type { Exchange, HttpClient } from '../core/http.ts';
import { createCoreIssuer, generateKey } from '../core/issuer.ts';
import type { Issuer } from '../generated/gangway.js';
import { listen, type Listener } from '../system/listen.ts';
import { type Arguments, parsePort, usageError } from './arguments.ts';
import { findListener, startServer } from './server.ts';
import { relayTarget, type Target } from './target.ts';

/** How long a request that met a dying server waits to be told why it died. */
const OBITUARY_MS = 300;

async function choosePort(args: Arguments): Promise<number> {
  const named = args.text('port') ?? (process.env['BRIDGE_GATEWAY_PORT'] || undefined);
  const wanted = named === undefined ? 0 : parsePort(named, args.has('port') ? '--port' : 'BRIDGE_GATEWAY_PORT');
  const probe =
    wanted && (await findListener(wanted)) ? undefined : await listen(wanted, '127.0.0.1').catch(() => undefined);
  if (!probe)
    throw usageError(
      `Port ${wanted} is in use or not allowed. Stop what listens there, or choose another with --port.`,
    );
  probe.close();
  return probe.port;
}

function claimsOf(args: Arguments, audience: string): string {
  const scope = (args.text('scope') ?? process.env['BRIDGE_SCOPES'] ?? '')
    .split(/[\s,]+/)
    .filter(Boolean)
    .join(' ');
  const extra = args.pairs('claim').map(([name, json]) => {
    try {
      return [name, JSON.parse(json)];
    } catch {
      throw usageError(`--claim ${name} needs a JSON value. Text takes quotes: --claim '${name}="text"'.`);
    }
  });
  return JSON.stringify({
    aud: audience,
    sub: args.text('subject'),
    scope: scope || undefined,
    ...Object.fromEntries(extra),
  });
}

/** Serves the issuer's public documents, to requests that name this listener and no other host. */
async function serveIssuer(issuer: () => Promise<Issuer>): Promise<Listener> {
  const listener = await listen(0, '127.0.0.1', ({ method, headers, url = '' }, response) => {
    const isForUs = ['127.0.0.1', 'localhost'].some((host) => headers.host === `${host}:${listener.port}`);
    if (!isForUs) return void response.writeHead(403).end();
    void issuer().then((ready) => {
      const json = method === 'GET' || method === 'HEAD' ? ready.document(url.split('?')[0] ?? '') : undefined;
      response.writeHead(json ? 200 : 404, { 'content-type': 'application/json' }).end(json ?? '{}');
    });
  });
  return listener;
}

/** Holds requests until the server listens, and sends them to the address that it chose. */
function whenReady(client: HttpClient, ready: Promise<string>, origin: URL): HttpClient {
  let address: string | undefined;
  void ready.then((host) => (address = `http://${host}:${origin.port}`));
  const send: HttpClient['send'] = (request, handler) => {
    if (address) {
      const isServers = request.url.startsWith(`${origin.origin}/`);
      const direct = { url: address + request.url.slice(origin.origin.length), headers: request.headers };
      if (!/^host\n/im.test(direct.headers)) direct.headers += `host\n${origin.host}\n`;
      const fail = handler.fail.bind(handler);
      handler.fail = (error) => void setTimeout(fail, OBITUARY_MS, error);
      return client.send(isServers ? { ...request, ...direct } : request, handler);
    }
    const held = { ...request, body: request.body.slice() };
    let exchange: Exchange | undefined;
    let isAborted = false;
    void ready.then(() => isAborted || (exchange = send(held, handler)));
    return {
      resume: () => exchange?.resume(),
      abort() {
        isAborted = true;
        exchange?.abort();
      },
    };
  };
  return { ...client, send };
}

export async function localTarget(args: Arguments, words: string[]): Promise<Target> {
  if (words.length > 0 || !args.command?.length)
    throw usageError("Put the server's command after --, as in: run -- node server.js");
  const key = generateKey();
  const ttlMs = args.duration('token-ttl');
  if (ttlMs !== undefined && (ttlMs < 2000 || ttlMs > 3_600_000))
    throw usageError('--token-ttl must be from 2 to 3600 seconds.');
  const [variables, readyTimeoutMs] = [args.pairs('env'), args.duration('ready-timeout') ?? 45_000];

  const listener = await serveIssuer(() => issuer);
  const issuerUrl = `http://127.0.0.1:${listener.port}`;
  const issuer = key.then((pem) =>
    createCoreIssuer({ url: issuerUrl, keys: [pem], ttlSeconds: ttlMs && Math.floor(ttlMs / 1000) }),
  );
  const port = await choosePort(args);
  const url = `http://localhost:${port}${(args.text('path') ?? '/mcp').replace(/^\/?/, '/')}`;
  const values = { port: String(port), issuer: issuerUrl, jwks_url: `${issuerUrl}/.well-known/jwks.json` };
  const substitute = (text: string, known: Record<string, string>) =>
    text.replace(/\{(port|issuer|jwks_url|audience)\}/g, (whole, name: string) => known[name] ?? whole);
  const audience = substitute(args.text('audience') ?? url, values);
  const fill = (text: string) => substitute(text, { ...values, audience });
  const claims = claimsOf(args, audience);
  const { platform, options } = relayTarget(args, url);

  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^OAUTH_INTROSPECT_/i.test(name))),
    PORT: values.port,
    OAUTH_ISSUER: issuerUrl,
    OAUTH_JWKS_URL: values.jwks_url,
    OAUTH_AUDIENCE: audience,
    ...Object.fromEntries(variables.map(([name, value]) => [name, fill(value)])),
  };
  const server = startServer(args.command.map(fill), env, port, readyTimeoutMs);

  const withIssuer = async (use: (ready: Issuer) => string) => {
    const ready = await issuer;
    return inCore(() => use(ready));
  };
  const hasOwnCredential =
    options.getHeaders || Object.keys(options.headers ?? {}).some((name) => /^authorization$/i.test(name));
  return {
    platform: { ...platform, http: () => whenReady(platform.http(), server.ready, new URL(url)) },
    options: { ...options, token: hasOwnCredential ? undefined : () => withIssuer((ready) => ready.mint(claims)) },
    failed: server.failed,
    async forgeries() {
      const stranger = await createCoreIssuer({ url: issuerUrl });
      // A server that is slow to boot must not use up the time that `check` allows for an answer.
      await Promise.race([server.ready, server.failed]);
      return args.has('no-auth-checks') ? '[]' : withIssuer((ready) => ready.forge(stranger, claims));
    },
    async stop() {
      await server.stop();
      listener.close();
    },
  };
}
