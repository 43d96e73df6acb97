// An MCP client in a Web Worker. Each step waits for the answer to the one before, and the last hangs up.
const clientInfo = { name: 'worker', version: '1.0.0' };
const post = (message) => postMessage({ jsonrpc: '2.0', ...message });
const say = (id, text) => post({ id, method: 'tools/call', params: { name: 'say', arguments: { text } } });

addEventListener('message', ({ data: { id, result } }) => {
  if (id === 0) {
    post({ method: 'notifications/initialized' });
    say(1, 'first');
  } else if (result.content[0].text === 'first') say(2, 'second');
  else postMessage(null);
});
post({ id: 0, method: 'initialize', params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo } });
