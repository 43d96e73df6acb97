const clientInfo = { name: 'suite', version: '1.0.0' };
export const request = (id, method, params) => ({ jsonrpc: '2.0', id, method, params });
export const INITIALIZE = request(0, 'initialize', { protocolVersion: '2025-11-25', capabilities: {}, clientInfo });
export const INITIALIZED = { jsonrpc: '2.0', method: 'notifications/initialized' };
export const call = (id, name, args = {}) => request(id, 'tools/call', { name, arguments: args });
export const lines = (...messages) => messages.map((message) => `${JSON.stringify(message)}\n`).join('');
export const textOf = (answer) => answer.result?.content[0].text ?? answer;
export const parseLines = (text) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
