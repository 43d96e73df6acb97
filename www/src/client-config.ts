import type { Target } from './worker-messages.ts';

/** What an MCP client needs to reach this server through the command. A header's value is left for the user to fill in. */
export function clientConfig(name: string, { url, headers, clientId, scope }: Target): string {
  const secrets = Object.keys(headers).map((header) => ({
    header,
    variable: `MCP_${header.toUpperCase().replaceAll(/\W/g, '_')}`,
  }));
  const args = [
    url,
    ...secrets.flatMap(({ header, variable }) => ['--header', `${header}:\${${variable}}`]),
    ...(clientId ? ['--client-id', clientId] : []),
    ...(scope ? ['--scope', scope] : []),
  ];
  const env = Object.fromEntries(secrets.map(({ header, variable }) => [variable, `<the value of ${header}>`]));
  const server = { command: 'mcp-gangway', args, ...(secrets.length > 0 && { env }) };
  // Clients put the key into the names of tools, which take few characters.
  const key = name.replaceAll(/[^\w-]+/g, '-');
  return JSON.stringify({ mcpServers: { [key]: server } }, null, 2);
}
