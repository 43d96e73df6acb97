// A server without sessions that says exactly what a test wants, valid or not.
import { text } from 'node:stream/consumers';
import { serve } from '../support/basics.mjs';
import { allowPages } from './visitor.mjs';

export const tool = (name, more) => ({ name, inputSchema: { type: 'object' }, ...more });
export const says = (words) => ({ content: [{ type: 'text', text: words }] });

/**
 * `results` are by method. A function gets the parameters and the exchange, and may write the response itself.
 * `calls` holds the text of each `tools/call`, and `headers` those of every request.
 */
export async function startMock(t, results) {
  const mock = { version: '1.0', calls: [], headers: [], results };
  const capabilities = { tools: {}, ...(results['resources/list'] && { resources: {} }) };
  const served = await serve(t, async (request, response) => {
    mock.headers.push(request.headers);
    if (allowPages(request, response)) return;
    if (request.method !== 'POST') return response.writeHead(405).end();
    const body = await text(request);
    const { id, method, params } = JSON.parse(body);
    if (id === undefined || !method) return response.writeHead(202).end();
    if (method === 'tools/call') mock.calls.push(body);
    const reply = (fields) =>
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ jsonrpc: '2.0', id, ...fields }));
    const initialize = {
      protocolVersion: '2025-11-25',
      capabilities,
      serverInfo: { name: 'mock', version: mock.version },
    };
    const found = { initialize, ...mock.results }[method];
    if (found === undefined) return reply({ error: { code: -32601, message: 'Method not found' } });
    const result = typeof found === 'function' ? await found(params, { id, request, response, reply }) : found;
    if (!response.headersSent) reply({ result });
  });
  return Object.assign(mock, served, { url: `${served.origin}/mcp` });
}

/** Begins an event stream, and returns a function that sends a message on it. */
export function eventStream(response) {
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  return (fields) => response.write(`data: ${JSON.stringify({ jsonrpc: '2.0', ...fields })}\n\n`);
}
