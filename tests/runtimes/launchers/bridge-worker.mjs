// A bridge in a Web Worker. The first message that it gets is the server's URL.
import { connectPort } from 'mcp-gangway';

addEventListener('message', ({ data: url }) => connectPort(self, { url }), { once: true });
postMessage('ready');
