// Lists a server's tools through a MessagePort. The other end of the port could be in a frame or a worker.
import { connectPort } from 'mcp-gangway';

const { port1, port2: port } = new MessageChannel();
const connection = await connectPort(port1, { url: new URL('/mcp', location.href) });

const post = (message) => port.postMessage({ jsonrpc: '2.0', ...message });
const show = (text) => (document.querySelector('ul').appendChild(document.createElement('li')).textContent = text);

port.onmessage = ({ data: { id, result, error } }) => {
  if (error) show(error.message);
  else if (id === 'hello') {
    post({ method: 'notifications/initialized' });
    post({ id: 'tools', method: 'tools/list' });
  } else if (id === 'tools') {
    for (const { name, description } of result.tools) show(`${name}: ${description}`);
    void connection.close();
  }
};

const clientInfo = { name: 'browser-example', version: '1.0.0' };
post({ id: 'hello', method: 'initialize', params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo } });
