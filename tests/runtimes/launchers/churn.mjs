// Opens, uses and closes 10,000 bridges, and prints the memory in use after 1,000 and at the end.
import { connectPort, createBridge, createTransport } from 'mcp-gangway';
import { call, INITIALIZE, INITIALIZED, lines, ok, openSession, sleep } from '../suite/tools.mjs';

const [sessionUrl, statelessUrl] = process.argv.slice(2);

// The package does not show its wasm memory, so it is caught as the module is instantiated.
let wasm;
WebAssembly.Instance = class extends WebAssembly.Instance {
  constructor(...parts) {
    super(...parts);
    if ('program_poll' in this.exports) wasm = this.exports.memory;
  }
};

const statelessCall = call(1, 'echo');
statelessCall.params._meta = {
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientCapabilities': {},
};
// A signal that outlives the bridges must not keep them.
const options = { url: statelessUrl, signal: new AbortController().signal, token: () => 'token', onEvent() {} };

async function drained(url, ...messages) {
  const output = new Blob([lines(...messages)]).stream().pipeThrough(await createBridge({ ...options, url }));
  const answers = await new Response(output).text();
  ok(answers.includes('"content"'), answers);
}

async function cancelledMidCall() {
  const client = await openSession({ ...options, url: sessionUrl, pingIntervalMs: 60_000 });
  await client.send(call('unanswered', 'hang'));
  ok((await client.call('echo')).result, 'The call failed');
  await client.reader.cancel();
}

async function overTransport() {
  const transport = createTransport(options);
  const answer = new Promise((resolve) => (transport.onmessage = resolve));
  await transport.start();
  await transport.send(statelessCall);
  ok((await answer).result, 'The call failed');
  await transport.close();
}

async function overPort() {
  const { port1, port2 } = new MessageChannel();
  const connection = await connectPort(port1, options);
  const answer = new Promise((resolve) => (port2.onmessage = resolve));
  port2.postMessage(statelessCall);
  ok((await answer).data.result, 'The call failed');
  port2.close();
  await connection.closed;
}

function use(index) {
  if (index % 20 === 0) return cancelledMidCall();
  if (index % 20 === 1) return drained(sessionUrl, INITIALIZE, INITIALIZED, call(1, 'echo'));
  return [overTransport, overPort, () => drained(statelessUrl, statelessCall)][index % 3]();
}

async function memoryAfter(bridges) {
  for (let index = 0; index < bridges; index++) await use(index);
  for (let round = 0; round < 4; round++) await sleep(50).then(() => globalThis.gc());
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return { wasm: wasm.buffer.byteLength, heap: heapUsed + arrayBuffers, resources: process.getActiveResourcesInfo() };
}

console.log(JSON.stringify([await memoryAfter(1000), await memoryAfter(9000)]));
