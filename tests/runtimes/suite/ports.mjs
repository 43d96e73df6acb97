import { connectPort } from 'mcp-gangway';
import { call, INITIALIZE, INITIALIZED, rejection, same, textOf, until } from './tools.mjs';

/** Makes a call through a port, and leaves another in flight. Returns what has been heard. */
async function converse(stage, url, port, encode = (message) => message) {
  const heard = [];
  port.addEventListener('message', ({ data }) => heard.push(data));
  port.start?.();
  for (const message of [INITIALIZE, INITIALIZED, call(1, 'say', { text: 'é\n🙂' }), call(2, 'hang')])
    port.postMessage(encode(message));
  await until(() => heard.length === 2, 'two answers');
  await stage.running(url, 'hang');
  return heard;
}

async function overChannel(stage, encode) {
  const [url, { port1, port2: peer }] = [await stage.open(), new MessageChannel()];
  const [connection, heard] = await Promise.all([connectPort(port1, { url }), converse(stage, url, peer, encode)]);
  return { url, peer, connection, heard };
}

async function overSocket({ stage, host }) {
  const [url, path] = [await stage.open(), `/${crypto.randomUUID()}`];
  const socket = new host.WebSocket(stage.origin.replace('http', 'ws') + path);
  const connection = await connectPort(socket, { url });
  for (const [index, message] of [INITIALIZE, INITIALIZED, call(1, 'say', { text: 'é' }), call(2, 'hang')].entries())
    await stage.ask('socketSend', { path, message, binary: index === 2 });
  const peer = () => stage.ask('socketState', { path });
  await until(async () => (await peer()).heard.length === 2, 'two answers');
  same(textOf((await peer()).heard[1]), 'é');
  await stage.running(url, 'hang');
  return { url, path, socket, connection, peer };
}

export default {
  async 'a MessagePort that posts objects gets objects, and close answers what is in flight'({ stage }) {
    const { url, peer, connection, heard } = await overChannel(stage);
    same(textOf(heard[1]), 'é\n🙂');
    peer.postMessage(1n);
    await until(() => heard.length === 3, 'a parse error');
    same(heard[2].error.code, -32700);
    await connection.close();
    await until(() => heard.length === 4, 'the last answer');
    same([heard[3].id, heard[3].error.data.code], [2, 'closed']);
    await stage.released(url);
    peer.close();
  },

  async 'a MessagePort that posts text gets text, and null hangs up'({ stage }) {
    const { url, peer, connection, heard } = await overChannel(stage, (message) => JSON.stringify(message, null, 2));
    same(textOf(JSON.parse(heard[1])), 'é\n🙂');
    peer.postMessage(null);
    await connection.closed;
    await stage.released(url);
    peer.close();
  },

  async "closing a MessagePort's peer releases the bridge"({ stage, host, skip }) {
    if (!host.hasPortCloseEvent) return skip('its ports have no close event');
    const { url, peer, connection } = await overChannel(stage);
    peer.close();
    await connection.closed;
    await stage.released(url);
  },

  async 'a Web Worker is served'({ stage, host, skip }) {
    if (!host.startWorker) return skip('it has no Web Workers');
    const [url, worker] = [await stage.open(), host.startWorker('client')];
    await (
      await connectPort(worker, { url })
    ).closed;
    worker.terminate();
    same((await stage.seen(url)).exchanges.filter(({ tool }) => tool).length, 2);
    await stage.released(url);
  },

  async 'a bridge runs inside a Web Worker'({ stage, host, skip }) {
    if (!host.startWorker) return skip('it has no Web Workers');
    const [url, worker] = [await stage.open(), host.startWorker('bridge')];
    await new Promise((resolve) => worker.addEventListener('message', resolve, { once: true }));
    worker.postMessage(url);
    same(textOf((await converse(stage, url, worker))[1]), 'é\n🙂');
    worker.postMessage(null);
    await stage.released(url);
    worker.terminate();
  },

  async 'a WebSocket that its peer closes releases the bridge'(context) {
    const { stage } = context;
    const { url, path, socket, connection } = await overSocket(context);
    await stage.ask('socketClose', { path });
    await connection.closed;
    await stage.released(url);
    await (
      await connectPort(socket, { url })
    ).closed;
  },

  async 'closing the connection closes the WebSocket'(context) {
    const { url, connection, peer } = await overSocket(context);
    await connection.close();
    await until(async () => (await peer()).isClosed, 'the socket to close');
    same((await peer()).heard[2].error.data.code, 'closed');
    await context.stage.released(url);
  },

  async 'close does not wait for a socket that never drains'({ stage }) {
    const socket = Object.assign(new EventTarget(), {
      bufferedAmount: 0,
      send: () => (socket.bufferedAmount = 2 ** 30),
    });
    const url = await stage.open();
    const connection = await connectPort(socket, { url });
    for (const message of [INITIALIZE, INITIALIZED, call(1, 'hang'), call(2, 'echo')])
      socket.dispatchEvent(new MessageEvent('message', { data: JSON.stringify(message) }));
    await stage.running(url, 'hang');
    await connection.close();
    await stage.released(url);
  },

  async 'what is no port is refused'() {
    for (const port of [undefined, {}, new EventTarget()])
      same((await rejection(connectPort(port, { url: 'http://127.0.0.1/mcp' }))).code, 'invalid_option');
  },
};
