// Idle HTTP/1.1 connections, and which of them are safe to use.
//
// A server closes a connection that has been idle for some time, and few say how long. A request that crosses
// that close is lost, and nothing proves that it did not run. So a connection is used only while the server is
// known to allow its age: it has said so, it has let another reach that age, or an older one is still open.
import type { Http1Connection } from './http1.ts';

/** Less than the minute after which load balancers and NATs may forget a connection in silence. */
export const LONGEST_IDLE_MS = 55_000;
/** A connection that has carried no request falls under another of the server's timeouts. */
const LONGEST_UNUSED_MS = 3000;
/** Safe whatever was observed, so that a server's restart does not end all reuse. */
const BACK_TO_BACK_MS = 50;
/** The idle timeout that is assumed until more is known. */
const SHORTEST_TIMEOUT_MS = 1000;
/** How much of a timeout is relied on. Timers and networks jitter. */
const RELIABLE_SHARE = 0.8;
const JITTER_MS = 20;
const SWEEP_MS = 1000;

const ageOf = (connection: Http1Connection) => Date.now() - connection.idleSince;
const lifeOf = (connection: Http1Connection) => (connection.lastResponse ? LONGEST_IDLE_MS : LONGEST_UNUSED_MS);

export class IdleConnections {
  /** Whether it is worth a connection to learn the server's timeout before a pause puts it to the test. */
  wantsWitness = false;
  /** The oldest first. */
  readonly #connections: Http1Connection[] = [];
  /** Left idle on purpose: it will be closed before any other, and so shows that they are safe until then. */
  #witness: Http1Connection | undefined;
  #hasEvidence = false;
  #allowedMs = SHORTEST_TIMEOUT_MS * RELIABLE_SHARE;
  /** The quickest response so far, which is at least a round trip. */
  #roundTripMs: number | undefined;
  /** Whether the server has had two connections in use at once. Until then, the new ones that it has been sent. */
  #servesSeveral = false;
  #newcomers: Http1Connection[] = [];
  #sweeper: NodeJS.Timeout | undefined;

  add(connection: Http1Connection): void {
    this.#connections.push(connection);
    this.#sweeper ??= setInterval(() => this.#sweep(), SWEEP_MS).unref();
    if (!connection.lastResponse) return;
    this.#servesSeveral ||= this.#connections.some((each) => each !== connection && each.lastResponse && each.isOpen);
    const { status, headerLines, waitMs } = connection.lastResponse;
    this.#roundTripMs = Math.max(0, Math.min(waitMs, this.#roundTripMs ?? waitMs));
    if (this.#hasEvidence) return;
    const stated = /^keep-alive\n.*\btimeout=(\d+)/im.exec(headerLines)?.[1];
    if (stated) this.#learn(Number(stated) * 1000 * RELIABLE_SHARE);
    else if (this.wantsWitness && status < 300) this.#witness ??= connection;
  }

  /** One that is not safe stays idle, and vouches for those that come after it. */
  take(): Http1Connection | undefined {
    const eldest = this.#connections.find((each) => each.lastResponse && each.isOpen);
    // Once there is a timeout in evidence, the eldest may be about to meet it along with many others.
    const survivedMs = eldest ? ageOf(eldest) * (this.#hasEvidence ? RELIABLE_SHARE : 1) - JITTER_MS : 0;
    // News of a close takes half a round trip to come, and the request takes the other half to arrive.
    const safeMs = Math.max(Math.max(this.#allowedMs, survivedMs) - (this.#roundTripMs ?? 0), BACK_TO_BACK_MS);
    const index = this.#connections.findLastIndex(
      (each) => each !== this.#witness && each.isOpen && ageOf(each) <= Math.min(safeMs, lifeOf(each)),
    );
    const [taken] = index < 0 ? [] : this.#connections.splice(index, 1);
    if (taken && !taken.lastResponse && !this.#servesSeveral) this.#newcomers.push(taken);
    return taken;
  }

  /** The server has closed a connection, which may be one of these. */
  closed(connection: Http1Connection): void {
    if (this.#remove(connection) && connection.lastResponse) this.#learn(ageOf(connection) * RELIABLE_SHARE);
  }

  clear(): void {
    for (const connection of this.#connections.splice(0)) connection.close();
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }

  #learn(allowedMs: number): void {
    this.#allowedMs = allowedMs;
    this.#hasEvidence = true;
  }

  #remove(connection: Http1Connection): boolean {
    const index = this.#connections.indexOf(connection);
    if (index >= 0) this.#connections.splice(index, 1);
    return index >= 0;
  }

  #sweep(): void {
    // A server with one thread turns to a new connection only when the one before it is closed.
    this.#newcomers = this.#newcomers.filter((each) => each.isOpen && !each.lastResponse);
    const patienceMs = SWEEP_MS + 2 * (this.#roundTripMs ?? 0);
    if (!this.#servesSeveral && this.#newcomers.some((each) => ageOf(each) > patienceMs)) return this.clear();
    for (const expired of this.#connections.filter((each) => ageOf(each) > lifeOf(each))) {
      // A far greater age means that the machine has slept, and has heard nothing.
      if (expired.lastResponse && ageOf(expired) < LONGEST_IDLE_MS + 5 * SWEEP_MS) this.#learn(LONGEST_IDLE_MS);
      this.#remove(expired);
      expired.close();
    }
    if (this.#connections.length === 0) this.clear();
  }
}
