import type { Target } from './worker/messages.ts';

/** A client of one's own needs a fixed redirect URI. By default the command derives the port, and the host varies. */
const CALLBACK = { host: 'localhost', port: '8765' };
export const COMMAND_REDIRECT_URI = `http://${CALLBACK.host}:${CALLBACK.port}/oauth/callback`;

/** What an MCP client needs to reach this server through the command. A header's value is left for the user to fill in. */
export function clientConfig(name: string, { url, headers, clientId, scope }: Target): string {
  const secrets = Object.keys(headers).map((header) => ({
    header,
    variable: `MCP_${header.toUpperCase().replaceAll(/\W/g, '_')}`,
  }));
  const args = [
    url,
    ...(clientId ? [CALLBACK.port, '--host', CALLBACK.host, '--client-id', clientId] : []),
    ...secrets.flatMap(({ header, variable }) => ['--header', `${header}:\${${variable}}`]),
    ...(scope ? ['--scope', scope] : []),
  ];
  const env = Object.fromEntries(secrets.map(({ header, variable }) => [variable, `<the value of ${header}>`]));
  const server = { command: 'mcp-gangway', args, ...(secrets.length > 0 && { env }) };
  // Clients put the key into the names of tools, which take few characters.
  const key = name.replaceAll(/[^\w-]+/g, '-');
  return JSON.stringify({ mcpServers: { [key]: server } }, null, 2);
}
