import { createBridge } from 'mcp-gangway';
import { call, INITIALIZE, INITIALIZED, lines, ok, openSession, parseLines } from './tools.mjs';
import { rejection, same, sleep, textOf, until } from './tools.mjs';

/** Starts a call that is never answered. */
async function hanging(stage, options) {
  const url = await stage.open();
  const client = await openSession({ url, ...options });
  await client.send(call(1, 'hang'));
  await stage.running(url, 'hang');
  return { url, client };
}

export default {
  async 'pipeThrough relays input that is split anywhere, and drains when it ends'({ stage }) {
    const url = await stage.open();
    const input = lines(INITIALIZE, INITIALIZED, call(1, 'slow'), call(2, 'say', { text: 'é世🙂' }));
    const source = new ReadableStream({
      start(queue) {
        for (const byte of new TextEncoder().encode(input.trimEnd())) queue.enqueue(Uint8Array.of(byte));
        queue.close();
      },
    });
    const answers = parseLines(await new Response(source.pipeThrough(await createBridge({ url }))).text());
    same(
      answers
        .toSorted((a, b) => a.id - b.id)
        .slice(1)
        .map(textOf),
      ['late', 'é世🙂'],
    );
    await stage.released(url);
  },

  async 'each piece of a large answer can be decoded by itself'({ stage }) {
    const { readable, writable } = await createBridge({ url: await stage.open() });
    // Unless it is given room, workerd cuts the pieces up further.
    const [reader, writer] = [readable.getReader({ mode: 'byob' }), writable.getWriter()];
    const strict = new TextDecoder('utf-8', { fatal: true });
    async function ask(...messages) {
      await writer.write(lines(...messages));
      let line = '';
      while (!line.endsWith('\n')) line += strict.decode((await reader.read(new Uint8Array(1e6))).value);
      return JSON.parse(line);
    }
    await ask(INITIALIZE, INITIALIZED);
    // One of these has a character across any given offset.
    for (const padding of ['', ' ']) {
      const text = padding + '🙂'.repeat(150_000);
      ok(textOf(await ask(call(1, 'say', { text }))) === text, 'The answer has changed');
    }
    await reader.cancel();
  },

  async 'a reader can bring its own buffer'({ stage }) {
    const { readable, writable } = await createBridge({ url: await stage.open() });
    const [reader, writer] = [readable.getReader({ mode: 'byob' }), writable.getWriter()];
    await writer.write(lines(INITIALIZE));
    await writer.close();
    const read = () => reader.read(new Uint8Array(16));
    let text = '';
    for (let next = await read(); !next.done; next = await read()) text += new TextDecoder().decode(next.value);
    same(JSON.parse(text).result.protocolVersion, '2025-11-25');
  },

  async 'large and compressed messages pass, and one past the limit is refused'({ stage }) {
    const client = await openSession({ url: await stage.open(), maxMessageSize: 3e6 });
    const text = 'é世🙂'.repeat(250_000);
    ok(textOf(await client.call('say', { text })) === text, 'The text came back changed');
    same(textOf(await client.call('zipped')).length, 1e6);
    same((await client.call('say', { text: text + text })).error.data.code, 'message_too_large');
    same(textOf(await client.call('say', { text: 'next' })), 'next');
    await client.close();
  },

  async 'a reader that waits holds the server back, and loses nothing'({ stage }) {
    const [url, count] = [await stage.open(), 600];
    const client = await openSession({ url });
    await client.send(call(1, 'flood', { count }));
    const sent = async () => (await stage.running(url, 'flood')).sent;
    await until(async () => (await sent()) === (await sleep(300).then(sent)), 'the server to stall');
    ok((await sent()) < count, 'The whole flood was taken in');
    for (let index = 0; index < count; index++) same((await client.next()).method, 'notifications/message');
    same(textOf(await client.next()), 'done');
    await client.close();
  },

  async 'a cancellation frees the request'({ stage }) {
    const { url, client } = await hanging(stage);
    await client.send({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 1 } });
    await until(async () => (await stage.running(url, 'hang')).closed, 'the request to be dropped');
    await client.close();
  },

  async 'the signal fails both streams with its reason and ends the session'({ stage }) {
    const [controller, reason] = [new AbortController(), new Error('enough')];
    const { url, client } = await hanging(stage, { signal: controller.signal });
    controller.abort(reason);
    same((await rejection(client.next())).message, 'enough');
    same((await rejection(client.send(call(2, 'echo')))).message, 'enough');
    await stage.released(url);
    same((await rejection(createBridge({ url, signal: controller.signal }))).message, 'enough');
  },

  async 'cancelling the readable side ends the session'({ stage }) {
    const { url, client } = await hanging(stage);
    await client.reader.cancel();
    same((await rejection(client.send(call(2, 'echo')))).code, 'closed');
    await stage.released(url);
  },

  async 'aborting the writable side fails the readable side'({ stage }) {
    const { url, client } = await hanging(stage);
    await client.writer.abort(new Error('the source broke'));
    same((await rejection(client.next())).message, 'the source broke');
    await stage.released(url);
  },

  async 'a write waits while the output is unread, and can be aborted then'({ stage }) {
    const url = await stage.open();
    const client = await openSession({ url, tools: [] });
    let hasSettled = false;
    const refusedCall = lines(call('x'.repeat(100_000), 'hidden'));
    const writing = client.writer.write(refusedCall.repeat(240)).catch(() => {});
    void writing.then(() => (hasSettled = true));
    await sleep(300);
    ok(!hasSettled, 'The input was taken without limit');
    await client.writer.abort(new Error('enough'));
    await stage.released(url);
  },

  async 'a chunk that is neither bytes nor text fails both sides'({ stage }) {
    for (const chunk of [INITIALIZE, new Uint16Array(4)]) {
      const url = await stage.open();
      const client = await openSession({ url });
      same((await rejection(client.writer.write(chunk))).name, 'TypeError');
      same((await rejection(client.next())).name, 'TypeError');
      await stage.released(url);
    }
  },

  async 'bridges are independent'({ stage }) {
    const url = await stage.open();
    const [first, second] = await Promise.all(['1', '2'].map((who) => openSession({ url, headers: { 'X-Who': who } })));
    const answers = await Promise.all([first.call('say', { text: 'one' }), second.call('say', { text: 'two' })]);
    same(answers.map(textOf), ['one', 'two']);
    await first.reader.cancel();
    same(textOf(await second.call('say', { text: 'still' })), 'still');
    const calls = (await stage.seen(url)).exchanges.filter(({ tool }) => tool);
    same(new Set(calls.map(({ headers }) => headers['x-who'] + headers['mcp-session-id'])).size, 2);
    same((await stage.seen(url)).sessions, [calls.at(-1).headers['mcp-session-id']]);
    await second.close();
  },

  async 'a closed bridge leaves no timer'({ stage }) {
    const url = await stage.open();
    const real = { setTimeout, clearTimeout };
    const [own, longest] = [new Map(), 1_234_567];
    // Long delays tell the bridge's timers from those of a runtime's own `fetch`.
    globalThis.setTimeout = (callback, ms, ...rest) => {
      const timer = real.setTimeout.call(globalThis, callback, ms, ...rest);
      if (ms >= 2000) own.set(timer, ms);
      return timer;
    };
    globalThis.clearTimeout = (timer) => (own.delete(timer), real.clearTimeout.call(globalThis, timer));
    try {
      const client = await openSession({ url, pingIntervalMs: longest, headersTimeoutMs: longest });
      await client.send(call(1, 'hang'));
      await stage.running(url, 'hang');
      ok([...own.values()].includes(longest), 'The timers were not seen');
      await client.reader.cancel();
      same(
        [...own].filter(([timer]) => timer.hasRef?.() ?? true).map(([, ms]) => ms),
        [],
      );
    } finally {
      Object.assign(globalThis, real);
    }
  },
};
