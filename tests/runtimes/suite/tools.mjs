// What the cases share. Like the cases, it uses nothing but Web APIs.
import { createBridge } from 'mcp-gangway';
import { call, INITIALIZE, INITIALIZED, lines } from './messages.mjs';

export * from './messages.mjs';

const { setTimeout } = globalThis;
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function same(actual, expected) {
  const [got, wanted] = [JSON.stringify(actual), JSON.stringify(expected)];
  if (got !== wanted) throw new Error(`Expected ${wanted?.slice(0, 400)}, but got ${got?.slice(0, 400)}`);
}

export function ok(condition, problem) {
  if (!condition) throw new Error(problem);
}

export const rejection = (promise) =>
  promise.then(
    () => Promise.reject(new Error('Expected a rejection')),
    (error) => error,
  );

export async function until(look, what) {
  for (const deadline = Date.now() + 20_000; Date.now() < deadline; await sleep(15)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${what}`);
}

/** A client of a stream pair. It reads only when it is asked to. */
export async function openClient(options) {
  const { readable, writable } = await createBridge(options);
  const [reader, writer, decoder] = [readable.getReader(), writable.getWriter(), new TextDecoder()];
  let [pending, lastId] = ['', 0];
  const client = {
    reader,
    writer,
    send: (...messages) => writer.write(lines(...messages)),
    async next() {
      while (!pending.includes('\n')) {
        const { value, done } = await reader.read();
        if (done) return undefined;
        pending += decoder.decode(value, { stream: true });
      }
      const line = pending.slice(0, pending.indexOf('\n'));
      pending = pending.slice(line.length + 1);
      return JSON.parse(line);
    },
    ask: (message) => client.send(message).then(client.next),
    call: (name, args) => client.ask(call(++lastId, name, args)),
    async close() {
      await writer.close();
      same(await client.next(), undefined);
    },
  };
  return client;
}

/** Like `openClient`, past the handshake. */
export async function openSession(options) {
  const client = await openClient(options);
  const answer = await client.ask(INITIALIZE);
  ok(answer.result, `The handshake failed: ${answer.error?.message}`);
  await client.send(INITIALIZED);
  return client;
}

/** The error with which the handshake is answered. */
export async function handshakeError(options) {
  const client = await openClient(options);
  const { error } = await client.ask(INITIALIZE);
  await client.close();
  return error;
}

export function remoteStage(origin) {
  const ask = async (action, body) =>
    (await fetch(`${origin}/${action}`, { method: 'POST', body: JSON.stringify(body) })).json();
  const seen = (url) => ask('seen', { url });
  const isIdle = ({ sessions, exchanges }) => sessions.length === 0 && exchanges.every(({ closed }) => closed);
  return {
    origin,
    ask,
    seen,
    open: (kind = 'scripted', settings) => ask('open', { kind, ...settings }),
    running: (url, name) => until(async () => (await seen(url)).exchanges.find(({ tool }) => tool === name), name),
    released: (url) => until(async () => isIdle(await seen(url)), 'the session and every exchange to end'),
  };
}
