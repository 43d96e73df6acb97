// Must compile without Node's types.
import { connectPort, popupSignIn, sessionStore } from 'mcp-gangway';

const options = { url: 'http://127.0.0.1/mcp', oauth: { userAgent: popupSignIn() }, store: sessionStore() };
await connectPort(new Worker('client.js'), options);
await connectPort(new MessageChannel().port1, options);
await connectPort(new WebSocket('ws://127.0.0.1'), options);
