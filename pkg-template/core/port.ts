import { Connection } from './connection.ts';
import { invalidOption } from './errors.ts';
import type { Destination } from './launch.ts';
import { lineReader, toLine } from './lines.ts';
import { load, type Platform } from './platform.ts';
import type { Port, PortConnection } from './types.ts';

/** A WebSocket has no event for its buffer draining, so a full one is polled. */
const SOCKET_BUFFER = 1024 * 1024;
const SOCKET_POLL_MS = 10;
const SOCKET_CLOSING = 2;

export async function connectPort(platform: Platform, port: Port, options: Destination): Promise<PortConnection> {
  if (typeof port?.addEventListener !== 'function' || !('postMessage' in port || 'send' in port))
    throw invalidOption('port', 'expected a MessagePort, Web Worker or WebSocket');
  const decoder = new TextDecoder();
  // Messages may come while the module loads.
  const early: Uint8Array[] = [];
  let connection: Connection | undefined;
  let [wantsText, isClosing] = [false, false];
  let hasClosed = 'send' in port && (port.readyState ?? 0) >= SOCKET_CLOSING;
  let poll: ReturnType<typeof setTimeout> | undefined;

  function onMessage(event: unknown): void {
    const { data } = event as MessageEvent<unknown>;
    // A Worker, and a MessagePort in Chromium or Deno, tells nobody that it has closed.
    if (data === null) return onClose();
    const isBinary = data instanceof ArrayBuffer || ArrayBuffer.isView(data);
    wantsText = isBinary || typeof data === 'string';
    const line = toLine(
      isBinary ? decoder.decode(data as ArrayBuffer) : typeof data === 'string' ? data : stringify(data),
    );
    if (connection) connection.send(line);
    else early.push(line);
  }
  function onClose(): void {
    hasClosed = true;
    connection?.abandon();
  }
  function release(): void {
    clearTimeout(poll);
    port.removeEventListener('message', onMessage);
    port.removeEventListener('close', onClose);
  }
  // A peer that has stopped reading must not hold up `close`.
  const isFull = () => !isClosing && 'send' in port && (port.bufferedAmount ?? 0) > SOCKET_BUFFER;
  function awaitRoom(): void {
    poll = setTimeout(() => (isFull() ? awaitRoom() : connection?.drained()), SOCKET_POLL_MS);
  }
  const read = lineReader((json) => {
    if ('postMessage' in port) port.postMessage(wantsText ? json : JSON.parse(json));
    else port.send(json);
  });
  function write(bytes: Uint8Array): boolean {
    read(bytes);
    if (!isFull()) return true;
    awaitRoom();
    return false;
  }

  if ('binaryType' in port) port.binaryType = 'arraybuffer';
  port.addEventListener('message', onMessage);
  port.addEventListener('close', onClose);
  port.start?.();
  try {
    await load(platform);
    connection = new Connection(platform, options, { write });
  } catch (error) {
    release();
    throw error;
  }
  const open = connection;
  early.splice(0).forEach((line) => open.send(line));
  if (hasClosed) open.abandon();
  const closed = open.closed.finally(() => {
    release();
    port.close?.();
  });
  return {
    closed,
    close() {
      isClosing = true;
      open.stop();
      return closed;
    },
  };
}

/** What cannot be JSON becomes text that the core answers with a parse error. */
function stringify(data: unknown): string {
  try {
    return JSON.stringify(data) ?? 'undefined';
  } catch {
    return 'not JSON';
  }
}
