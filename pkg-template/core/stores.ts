import type { Store } from './types.ts';

/** A store that lasts as long as the object does. Pass one to several bridges to share a sign-in. */
export function memoryStore(): Store {
  const records = new Map<string, string>();
  return {
    get: (key) => records.get(key),
    set: (key, record) => void records.set(key, record),
    delete: (key) => void records.delete(key),
  };
}

export const aborted = (signal: AbortSignal): Promise<void> =>
  new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener('abort', () => resolve())));

const queues = new WeakMap<Store, Map<string, Promise<void>>>();

/** The lock of a store that has none: it excludes those who share the object. */
export async function lockInProcess(store: Store, key: string, signal: AbortSignal): Promise<void> {
  const tails = queues.get(store) ?? new Map<string, Promise<void>>();
  queues.set(store, tails);
  const turn = tails.get(key) ?? Promise.resolve();
  const released = turn.then(() => aborted(signal));
  tails.set(key, released);
  await turn;
}
