// TCP connections by Happy Eyeballs (RFC 8305). Node's own version gives up each attempt as it starts the
// next, and so cannot reach a server whose handshake takes longer than the delay between them.
import type { LookupAddress } from 'node:dns';
import type { Socket, TcpNetConnectOpts } from 'node:net';
import { load } from '../builtin.ts';

const ATTEMPT_DELAY_MS = 250;
/** Deno tries one address after another, so each gets long enough for any handshake. */
const DENO_ATTEMPT_MS = 2000;
/** TCP's probes keep a silent stream known to a NAT, and find out if it is dead. */
const PROBE_AFTER_MS = 60_000;

export interface Address {
  /** A name, or an address without brackets. */
  host: string;
  port: number;
}

/** One try at setting up a connection. */
export interface Attempt {
  /** 0 for both. */
  family: 0 | 4;
  /** Takes each socket as it is made, to destroy it if the attempt is given up. */
  own<S extends Socket>(socket: S): S;
}

export const addressOf = ({ hostname, port }: URL, defaultPort: number): Address => ({
  host: hostname.replace(/^\[|\]$/g, ''),
  port: Number(port || defaultPort),
});

export const authorityOf = ({ host, port }: Address): string => `${host.includes(':') ? `[${host}]` : host}:${port}`;

/** The families take turns, starting with the one that the resolver prefers. */
function interleaved(addresses: LookupAddress[]): LookupAddress[] {
  const preferred = addresses.filter(({ family }) => family === addresses[0]?.family);
  const others = addresses.filter((each) => !preferred.includes(each));
  return addresses.flatMap((_, index) => [preferred[index] ?? [], others[index] ?? []].flat());
}

export function resolveHost(host: string, family: 0 | 4): Promise<LookupAddress[]> {
  const literalFamily = load('node:net').isIP(host);
  if (literalFamily) return Promise.resolve([{ address: host, family: literalFamily }]);
  return new Promise((resolve, reject) =>
    load('node:dns').lookup(host, { family, all: true }, (error, found) => (error ? reject(error) : resolve(found))),
  );
}

async function candidatesFor({ host, port }: Address, family: 0 | 4): Promise<TcpNetConnectOpts[]> {
  // Deno's permission for a name does not cover addresses that a program has looked up for itself.
  if ('Deno' in globalThis) return [{ host, port, family, autoSelectFamilyAttemptTimeout: DENO_ATTEMPT_MS }];
  return interleaved(await resolveHost(host, family)).map(({ address }) => ({ host: address, port }));
}

export async function connectTcp(address: Address, attempt: Attempt): Promise<Socket> {
  const untried = await candidatesFor(address, attempt.family);
  const racing = new Set<Socket>();
  const errors: Error[] = [];
  let delay: NodeJS.Timeout | undefined;
  return new Promise<Socket>((resolve, reject) => {
    function tryNext() {
      clearTimeout(delay);
      const next = untried.shift();
      if (!next) {
        if (racing.size === 0) reject(new AggregateError(errors));
        return;
      }
      const socket = load('node:net').connect({ ...next, noDelay: true });
      const onError = (error: Error) => {
        racing.delete(socket);
        errors.push(error);
        tryNext();
      };
      racing.add(socket.once('error', onError));
      socket.once('connect', () => {
        untried.length = 0;
        clearTimeout(delay);
        for (const other of racing) if (other !== socket) other.destroy();
        resolve(socket.off('error', onError).setKeepAlive(true, PROBE_AFTER_MS));
      });
      attempt.own(socket);
      if (untried.length > 0) delay = setTimeout(tryNext, ATTEMPT_DELAY_MS).unref();
    }
    tryNext();
  });
}
