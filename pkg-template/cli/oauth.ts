// The flags of signing in.
import { memoryStore } from '../core/stores.ts';
import type { OAuthOptions, Store } from '../core/types.ts';
import { loopbackAgent, type Terminal } from '../system/browser.ts';
import { type FileStore, fileStore } from '../system/file-store.ts';
import { type Arguments, type Choices, usageError } from './arguments.ts';
import type { FlagName } from './flags.ts';
import { fileText, jsonObject, readText, secretFromEnvironment } from './inputs.ts';

const GRANTS = [
  ['device-code', 'device-code'],
  ['client-credentials', 'client-credentials'],
  ['jwt-bearer-file', 'jwt-bearer'],
  ['idp-id-token-file', 'enterprise'],
] as const satisfies [FlagName, OAuthOptions['grant']][];

export const STORES: Choices<'auto' | 'keychain' | 'file' | 'memory'> = {
  names: ['auto', 'keychain', 'file', 'memory'],
};

export function storeOf(args: Arguments, folder?: string): Store | FileStore {
  const protection = args.choice('store', STORES) ?? 'auto';
  return protection === 'memory' ? memoryStore() : fileStore({ folder, protection });
}

function clientOf(args: Arguments): OAuthOptions['client'] {
  const flag = 'static-oauth-client-info';
  const trimmed = ([name, value]: [string, unknown]) => [
    name,
    typeof value === 'string' ? value.trim() || undefined : value,
  ];
  const client = Object.fromEntries(Object.entries(jsonObject(args, flag) ?? {}).map(trimmed));
  client.client_id = args.text('client-id') ?? client.client_id;
  client.client_secret = secretFromEnvironment(args, 'client-secret-env') ?? client.client_secret;
  if (Number.isSafeInteger(client.client_id)) client.client_id = String(client.client_id);
  if (typeof client.client_id === 'string') return client;
  if (args.has(flag)) throw usageError(`--${flag} needs a "client_id" that is a string.`);
  if (args.has('client-secret-env')) throw usageError('--client-secret-env needs --client-id.');
  return undefined;
}

function identityProviderOf(args: Arguments): OAuthOptions['idp'] {
  const flags = [
    'idp-issuer',
    'idp-token-endpoint',
    'idp-client-id',
    'idp-client-secret-env',
    'idp-id-token-file',
  ] as const;
  if (!flags.some((flag) => args.has(flag))) return undefined;
  const clientId = args.text('idp-client-id');
  if (!clientId || !args.has('idp-id-token-file'))
    throw usageError('The --idp flags need --idp-client-id and --idp-id-token-file.');
  const clientSecret = secretFromEnvironment(args, 'idp-client-secret-env');
  return { issuer: args.text('idp-issuer'), tokenEndpoint: args.text('idp-token-endpoint'), clientId, clientSecret };
}

export function oauthOptions(args: Arguments, callbackPort: number | undefined, terminal?: Terminal): OAuthOptions {
  const [chosen, other] = GRANTS.filter(([flag]) => args.has(flag));
  if (chosen && other) throw usageError(`--${chosen[0]} excludes --${other[0]}.`);
  const path = args.text('callback-path');
  if (path !== undefined && !/^\/[^?#\s]*$/.test(path))
    throw usageError('--callback-path must start with / and have no query.');
  const assertionFile = chosen && args.text(chosen[0]);
  const browser = { host: args.text('host'), bindHost: args.text('bind-host'), path, launch: !args.has('no-browser') };
  return {
    grant: chosen?.[1],
    scope: args.text('scope')?.replaceAll(',', ' '),
    client: clientOf(args),
    clientMetadata: jsonObject(args, 'static-oauth-client-metadata'),
    clientMetadataUrl: args.text('client-metadata-url'),
    resource: args.has('disable-resource-parameter') ? '' : args.text('resource')?.trim(),
    authorizeParams: Object.fromEntries(args.pairs('authorize-param')),
    authorizationServer: args.text('authorization-server'),
    skipIssuerValidation: args.has('skip-issuer-metadata-validation'),
    tokenEndpoint: args.text('token-endpoint'),
    deviceEndpoint: args.text('device-endpoint'),
    useIdToken: args.has('use-id-token'),
    privateKey: fileText(args, 'private-key-file'),
    signingAlgorithm: args.text('signing-algorithm'),
    assertion: assertionFile ? () => readText(chosen[0], assertionFile) : undefined,
    idp: identityProviderOf(args),
    dpop: args.has('dpop'),
    timeoutMs: args.duration('auth-timeout'),
    successUrl: args.text('auth-success-url'),
    callbackPort,
    userAgent: loopbackAgent(browser, terminal),
  };
}
