// Every flag, once: for the parser, for --help, and for naming a flag where the core names an option.

export interface Flag {
  /** The placeholder of its value. A flag without one is a switch. */
  value?: string;
  repeats?: true;
  /** The option that it sets, as errors name it. */
  option?: string;
  help: string;
}

export const GROUPS = {
  'Several servers': {
    config: { value: 'FILE', help: "In place of a URL: the remote servers in a client's configuration file" },
  },
  Credentials: {
    header: { value: '"NAME: VALUE"', repeats: true, option: 'headers', help: 'Send a header; ${VAR} is expanded' },
    'header-file': { value: 'PATH', repeats: true, help: 'Read headers from a file, one a line' },
    'header-command': { value: 'COMMAND', help: 'Get headers from a shell command, at first and after a 401' },
    'header-command-timeout': { value: 'SECONDS', help: 'How long that command may take (30)' },
    'bearer-env': { value: 'NAME', option: 'token', help: 'Send this environment variable as a bearer token' },
  },
  Connection: {
    transport: { value: 'NAME', option: 'transport', help: 'http-first (default), sse-first, http-only or sse-only' },
    protocol: { value: 'NAME', option: 'protocol', help: 'When to translate eras: client (default), auto or legacy' },
    'allow-http': { option: 'allowHttp', help: 'Allow plain HTTP to a server on another machine' },
    'ca-file': {
      value: 'PATH',
      repeats: true,
      option: 'command.caFile',
      help: 'Also trust the certificates in this PEM or DER file',
    },
    'client-cert': { value: 'PATH', option: 'command.clientCert', help: 'Show this certificate to the server in TLS' },
    'client-key': { value: 'PATH', option: 'command.clientKey', help: 'Its private key, unless that file holds it' },
    'enable-proxy': { help: 'Send loopback too through HTTP(S)_PROXY, which other hosts follow anyway' },
    ipv4: { help: 'Connect over IPv4 only' },
    'disable-http2': { option: 'command.disableHttp2', help: 'Speak HTTP/1.1 even to a server that offers HTTP/2' },
    'disable-cookies': { help: "Do not keep the server's cookies" },
    'connect-timeout': { value: 'SECONDS', help: 'How long connecting may take (10)' },
    'headers-timeout': {
      value: 'SECONDS',
      option: 'headersTimeoutMs',
      help: 'How long response headers may take (no limit)',
    },
    'body-timeout': { value: 'SECONDS', option: 'bodyTimeoutMs', help: 'How long a response may be silent (no limit)' },
    'keep-alive': { help: 'Ping the server every 30 seconds' },
    'ping-interval': { value: 'SECONDS', option: 'pingIntervalMs', help: 'Ping the server this often' },
    'max-message-size': { value: 'SIZE', option: 'maxMessageSize', help: 'In bytes, or like 512KiB or 128MiB (64MiB)' },
  },
  Tools: {
    tools: {
      value: 'GLOBS',
      repeats: true,
      option: 'tools',
      help: 'Allow only the tools that match, separated by commas',
    },
    'ignore-tool': { value: 'GLOB', repeats: true, option: 'ignoreTools', help: 'Hide and block the tools that match' },
    'read-only': { option: 'readOnly', help: 'Allow only the tools annotated as read-only' },
  },
  'Sign-in': {
    scope: { value: 'SCOPES', option: 'oauth.scope', help: 'The scopes to ask for, separated by spaces or commas' },
    'client-id': { value: 'ID', option: 'oauth.client', help: 'A client that is registered already' },
    'client-secret-env': { value: 'NAME', help: "The environment variable that holds that client's secret" },
    'static-oauth-client-info': { value: 'JSON|@FILE', help: 'The same as JSON; ${VAR} is expanded' },
    'static-oauth-client-metadata': {
      value: 'JSON|@FILE',
      option: 'oauth.clientMetadata',
      help: 'Fields for registering a client',
    },
    'client-metadata-url': { value: 'URL', option: 'oauth.clientMetadataUrl', help: 'A client ID metadata document' },
    resource: { value: 'URI', option: 'oauth.resource', help: 'The resource indicator to send' },
    'disable-resource-parameter': { help: 'Send no resource indicator' },
    'authorize-param': {
      value: 'KEY=VALUE',
      repeats: true,
      option: 'oauth.authorizeParams',
      help: 'Add to the authorization request',
    },
    'authorization-server': {
      value: 'URL',
      option: 'oauth.authorizationServer',
      help: 'Use this issuer, whatever the server names',
    },
    'skip-issuer-metadata-validation': {
      option: 'oauth.skipIssuerValidation',
      help: 'Accept metadata that names another issuer',
    },
    'use-id-token': { option: 'oauth.useIdToken', help: 'Send the ID token instead of the access token' },
    dpop: { option: 'oauth.dpop', help: 'Bind tokens to a key' },
    'no-browser': { help: 'Print the sign-in URL without opening it' },
    host: { value: 'HOST', option: 'command.host', help: 'The host in the redirect URI (localhost)' },
    'bind-host': { value: 'ADDRESS', help: 'Where the callback listens (127.0.0.1)' },
    'callback-path': {
      value: 'PATH',
      option: 'command.callbackPath',
      help: 'The path in the redirect URI (/oauth/callback)',
    },
    'auth-timeout': { value: 'SECONDS', option: 'oauth.timeoutMs', help: 'How long a sign-in may take (600)' },
    'auth-success-url': { value: 'URL', option: 'oauth.successUrl', help: 'The page to land on afterwards' },
    store: { value: 'NAME', help: 'Where sign-ins are kept: auto (default), keychain, file or memory' },
    'no-oauth': { option: 'oauth=false', help: 'Never sign in' },
  },
  'Sign-in without a browser': {
    'device-code': { option: 'oauth.grant=device-code', help: 'Show a code to enter on another device' },
    'device-endpoint': {
      value: 'URL',
      option: 'oauth.deviceEndpoint',
      help: 'Where to get that code, if the metadata does not say',
    },
    'client-credentials': { option: 'oauth.grant=client-credentials', help: 'Sign in as the client itself' },
    'token-endpoint': {
      value: 'URL',
      option: 'oauth.tokenEndpoint',
      help: 'Skip discovery; needs --client-credentials',
    },
    'private-key-file': {
      value: 'PATH',
      option: 'oauth.privateKey',
      help: 'Authenticate the client with this PEM key',
    },
    'signing-algorithm': {
      value: 'NAME',
      option: 'oauth.signingAlgorithm',
      help: 'Its algorithm, such as ES256 or PS256',
    },
    'jwt-bearer-file': { value: 'PATH', help: "Present this workload's JWT, read afresh each time" },
    'idp-issuer': { value: 'URL', option: 'oauth.idp.issuer', help: "The enterprise identity provider's issuer" },
    'idp-token-endpoint': {
      value: 'URL',
      option: 'oauth.idp.tokenEndpoint',
      help: 'Its token endpoint, to skip discovery',
    },
    'idp-client-id': { value: 'ID', help: 'The client there' },
    'idp-client-secret-env': { value: 'NAME', help: "The environment variable that holds that client's secret" },
    'idp-id-token-file': { value: 'PATH', help: "The user's ID token, read afresh each time" },
  },
  'Running a server (run, check, tools, call)': {
    port: { value: 'PORT', option: 'port', help: "The server's port (BRIDGE_GATEWAY_PORT, else a free one)" },
    path: { value: 'PATH', help: 'Its MCP path (/mcp)' },
    env: {
      value: 'NAME=VALUE',
      repeats: true,
      help: 'Set a variable; takes {port}, {issuer}, {jwks_url} and {audience}',
    },
    audience: { value: 'URI', help: "The token's aud (http://localhost:PORT/PATH)" },
    subject: { value: 'NAME', help: "The token's sub (mcp-gangway)" },
    claim: { value: 'NAME=JSON', repeats: true, help: 'Add a claim to the token' },
    'token-ttl': {
      value: 'SECONDS',
      option: 'ttlSeconds',
      help: 'How long each token lasts (3600, which is the most)',
    },
    'ready-timeout': {
      value: 'SECONDS',
      option: 'readyTimeoutMs',
      help: 'How long the server may take to listen (45)',
    },
    'no-auth-checks': { help: 'For check: do not expect bad tokens to be refused' },
  },
  'From a shell (tools, call)': {
    expect: { value: 'FILE', help: 'For tools: compare with a list that --json printed' },
    args: { value: 'JSON|@FILE|-', help: 'For call: the arguments as one JSON object' },
    save: { value: 'FOLDER', help: 'For call: where binary content goes (a new temporary folder)' },
  },
  'Moving from mcp-remote (migrate)': {
    file: { value: 'PATH', repeats: true, help: "Rewrite this file, and not the known clients'" },
    yes: { help: 'Do not ask first' },
    undo: { help: 'Put the files back as they were' },
  },
  Output: {
    json: { help: 'For tools, call, check, login and status: print JSON' },
    debug: { help: 'Log every exchange, with secrets redacted' },
    'log-file': { value: 'PATH', help: 'Keep the log here, and not in the state folder' },
    silent: { help: 'Log nothing but what a person must act on' },
    help: { help: 'Show this text' },
    version: { help: 'Show the version' },
  },
} as const satisfies Record<string, Record<string, Flag>>;

type Groups = typeof GROUPS;
export type FlagName = { [Title in keyof Groups]: keyof Groups[Title] }[keyof Groups];

export const FLAGS: Record<FlagName, Flag> = Object.assign({}, ...Object.values(GROUPS));

const namesIn = (group: object) => Object.keys(group) as FlagName[];

/** Flags that are refused where they would be ignored. */
export const SERVER_FLAGS = namesIn(GROUPS['Running a server (run, check, tools, call)']).filter(
  (name) => name !== 'no-auth-checks',
);
export const MIGRATE_FLAGS = namesIn(GROUPS['Moving from mcp-remote (migrate)']);
/** All that describe one server. */
export const OWN_SERVER_FLAGS = [
  ...[
    GROUPS.Credentials,
    GROUPS.Connection,
    GROUPS.Tools,
    GROUPS['Sign-in'],
    GROUPS['Sign-in without a browser'],
  ].flatMap(namesIn),
  ...SERVER_FLAGS,
];
export const SIGN_IN_FLAGS: FlagName[] = [
  ...namesIn(GROUPS['Sign-in without a browser']),
  'client-id',
  'static-oauth-client-info',
  'static-oauth-client-metadata',
  'client-metadata-url',
  'authorization-server',
];

const USAGE = `Relays an MCP client on stdio to an MCP server on HTTP.

Usage:
  mcp-gangway <url> [callback-port] [flags]   Relay to a server, signing in if it asks
  mcp-gangway --config FILE [flags]           Relay to several servers as one
  mcp-gangway run [flags] -- <command>        Start a protected server and relay to it
  mcp-gangway check <url> [flags]             Test a server step by step
  mcp-gangway check [flags] -- <command>      Start a server, test it and its token checks
  mcp-gangway tools <url> [flags]             List a server's tools, or compare them with a file
  mcp-gangway call <url> <tool> [NAME=VALUE]  Call a tool. Both take -- <command> for <url>
  mcp-gangway login <url> [flags]             Sign in now; the returned URL can be pasted
  mcp-gangway logout <url> [flags]            Revoke and forget a sign-in
  mcp-gangway status [url] [flags]            Show a sign-in, or list them all
  mcp-gangway migrate [flags]                 Move clients' configurations from mcp-remote
  mcp-gangway keygen                          Print a signing key for the Worker
`;

export function helpText(): string {
  const line = ([name, { value, help }]: [string, Flag]) => `  ${`--${name} ${value ?? ''}`.padEnd(43)} ${help}\n`;
  return (
    USAGE +
    Object.entries(GROUPS)
      .map(([title, flags]) => `\n${title}:\n${Object.entries(flags).map(line).join('')}`)
      .join('')
  );
}

/** The command's words for what advice can name. Names under `command.` have no field in the library. */
export const OPTION_NAMES: Record<string, string> = {
  ...Object.fromEntries(Object.entries(FLAGS).flatMap(([name, { option }]) => (option ? [[option, `--${name}`]] : []))),
  url: 'url',
  'oauth.resource=': '--disable-resource-parameter',
  'oauth.callbackPort': 'a port after the URL',
  'command.login': '"mcp-gangway login" with the same arguments',
};
