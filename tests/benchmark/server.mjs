// The benchmark's server as a process of its own, so that it does not share a thread with the client.
// Arguments: a port, and a key and certificate for TLS with HTTP/2. Prints its origin.
import { createServer } from 'node:http';
import { responder } from './responder.mjs';

const [port = 0, key, cert] = process.argv.slice(2);
const server = key
  ? (await import('node:http2')).createSecureServer({ key, cert, allowHTTP1: true, maxSessionMemory: 1000 })
  : createServer();
server.keepAliveTimeout = 600_000;
server.on('request', responder());
const origin = () => `${key ? 'https://localhost' : 'http://127.0.0.1'}:${server.address().port}`;
// LISTEN_AFTER_MS plays a server that is slow to boot.
setTimeout(
  () => server.listen({ port: Number(port), host: '127.0.0.1', backlog: 8192 }, () => console.log(origin())),
  Math.max(0, Number(process.env.LISTEN_AFTER_MS ?? 0) - performance.now()),
);
