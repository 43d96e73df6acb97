// Runs inside the runtime that is timed: our stream pair and port, each beside a relay that only calls `fetch`.
import { connectPort, createBridge } from 'mcp-gangway';
import { OPENING, SHAPES, timeAll } from './shapes.mjs';

const HEADERS = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };

/** `attach(onMessage)` returns the function that sends. */
async function contender(attach) {
  const pending = new Map();
  let lastId = 0;
  const send = attach(({ id, result, error }) => {
    pending.get(id)(result ?? Promise.reject(new Error(error.message)));
    pending.delete(id);
  });
  const request = (method, params) =>
    new Promise((resolve) => {
      pending.set(++lastId, resolve);
      send({ jsonrpc: '2.0', id: lastId, method, params });
    });
  await request('initialize', OPENING);
  return request;
}

const overStreams = ({ readable, writable }) =>
  contender((onMessage) => {
    const [writer, encoder, decoder] = [writable.getWriter(), new TextEncoder(), new TextDecoder()];
    let partial = '';
    const write = (chunk) => {
      const lines = decoder.decode(chunk, { stream: true }).split('\n');
      lines[0] = partial + lines[0];
      partial = lines.pop();
      lines.forEach((line) => onMessage(JSON.parse(line)));
    };
    readable.pipeTo(new WritableStream({ write }));
    return (message) => writer.write(encoder.encode(`${JSON.stringify(message)}\n`));
  });

// workerd closes a port that nothing refers to.
const openPorts = [];

async function overPort(serve) {
  const { port1: ours, port2: theirs } = new MessageChannel();
  openPorts.push(ours, theirs);
  await serve(theirs);
  return contender((onMessage) => {
    ours.onmessage = ({ data }) => onMessage(JSON.parse(data));
    return (message) => ours.postMessage(JSON.stringify(message));
  });
}

function bareRelay(url) {
  const post = (body) => fetch(url, { method: 'POST', headers: HEADERS, body });
  let output;
  const readable = new ReadableStream({ start: (controller) => void (output = controller) });
  async function relay(line) {
    const body = new Uint8Array(await (await post(line)).arrayBuffer());
    const answer = new Uint8Array(body.length + 1).fill(10, -1);
    answer.set(body);
    output.enqueue(answer);
  }
  return {
    pair: { readable, writable: new WritableStream({ write: (line) => void relay(line) }) },
    serve: (port) => void (port.onmessage = async ({ data }) => port.postMessage(await (await post(data)).text())),
  };
}

export async function measure(url) {
  const [bare, shapes] = [bareRelay(url), [SHAPES.small(), SHAPES.image(), SHAPES.escapes(), SHAPES.flood(0.25)]];
  const pairs = { bare: await overStreams(bare.pair), ours: await overStreams(await createBridge({ url })) };
  const ports = { bare: await overPort(bare.serve), ours: await overPort((port) => connectPort(port, { url })) };
  return { 'stream pair': await timeAll(pairs, shapes), port: await timeAll(ports, shapes) };
}

export default {
  fetch: async (request) => Response.json(request.method === 'POST' && (await measure(await request.text()))),
};
