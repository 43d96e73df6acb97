// `run` and `check -- <command>`: start a server that trusts an issuer of ours, and let ourselves in.
import type { HttpClient } from '../core/http.ts';
import { systemDefaults } from '../system/defaults.ts';
import { planServer } from '../system/own-server.ts';
import type { Claims, ServerOptions } from '../system/server-types.ts';
import { type Arguments, parsePort, usageError } from './arguments.ts';
import { OPTION_NAMES, SIGN_IN_FLAGS } from './flags.ts';
import { hasAuthorization } from './headers.ts';
import { toStderr } from './log.ts';
import { networkOptions } from './network.ts';
import { type OwnServer, relayOptions, type Target, vet } from './target.ts';

/** How long a broken connection goes unreported, in case the server is dying and its exit says more. */
const EXIT_PATIENCE_MS = 1000;

const ADVICE =
  'The server must verify tokens with the keys at OAUTH_JWKS_URL, and expect OAUTH_ISSUER and OAUTH_AUDIENCE. ' +
  'If it reads other variables, set them with --env. If it wants more of a token, see --audience, --scope and --claim.';

function serverOptions(args: Arguments): ServerOptions {
  const port = args.text('port') ?? (process.env['BRIDGE_GATEWAY_PORT'] || undefined);
  const ttlMs = args.duration('token-ttl');
  return {
    port: port === undefined ? undefined : parsePort(port, args.has('port') ? '--port' : 'BRIDGE_GATEWAY_PORT'),
    path: args.text('path'),
    env: Object.fromEntries(args.pairs('env')),
    audience: args.text('audience'),
    ttlSeconds: ttlMs === undefined ? undefined : ttlMs / 1000,
    readyTimeoutMs: args.duration('ready-timeout'),
    onOutput: toStderr,
  };
}

function claimsOf(args: Arguments): Claims {
  const scopes = (args.text('scope') ?? process.env['BRIDGE_SCOPES'] ?? '').split(/[\s,]+/).filter(Boolean);
  const extra = args.pairs('claim').map(([name, json]) => {
    if (name === 'exp') throw usageError('--claim cannot set exp, because tokens are renewed. Use --token-ttl.');
    try {
      return [name, JSON.parse(json)];
    } catch {
      throw usageError(`--claim ${name} needs a JSON value. Text takes quotes: --claim '${name}="text"'.`);
    }
  });
  const scope = scopes.join(' ') || undefined;
  return { sub: args.text('subject'), scope, ...Object.fromEntries(extra) };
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
  const { url, boot } = await planServer(args.command, serverOptions(args), OPTION_NAMES);
  const [claims, network, options] = [claimsOf(args), networkOptions(args, url), relayOptions(args, url)];
  vet(options);

  const server = boot();
  const hasOwnCredential = options.getHeaders || hasAuthorization(options.headers);
  let onRefusal = () => {};
  const refused = new Promise<void>((resolve) => (onRefusal = resolve));
  const triesForgeries = !args.has('no-auth-checks');
  return {
    platform: { ...systemDefaults, http: () => watching(server.http(network), onRefusal) },
    options: hasOwnCredential ? options : { ...options, token: () => server.mint(claims) },
    server: {
      ready: server.ready,
      failed: server.failed,
      refused,
      advice: hasOwnCredential ? undefined : ADVICE,
      // After the boot, which must not use up the time that `check` allows for an answer.
      forgeries: () => server.ready.then(() => (triesForgeries ? server.forge(claims) : [])),
      stop: server.stop,
    },
  };
}
