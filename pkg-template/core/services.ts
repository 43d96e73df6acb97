// What the core may ask of a user's code, as `src/wasm/services.rs` imports it.
// Every method is async, because an exception would skip the core's clean-up.
import type { Traits } from '../generated/twins.ts';
import { GangwayError, messageOf } from './errors.ts';
import { lockInProcess } from './stores.ts';
import type { Landing, Store, UserAgent, Visit } from './types.ts';

export interface Services {
  store: StoreService | undefined;
  person: PersonService | undefined;
  headers: SourceService | undefined;
  assertion: SourceService | undefined;
  traits: Traits;
}

export class StoreService {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  async get(key: string): Promise<string | null | undefined> {
    return this.#store.get(key);
  }

  async set(key: string, record: string): Promise<void> {
    await this.#store.set(key, record);
  }

  async delete(key: string): Promise<void> {
    await this.#store.delete(key);
  }

  async setAside(key: string): Promise<void> {
    await this.#store.setAside?.(key);
  }

  async lock(key: string, signal: AbortSignal): Promise<void> {
    await (this.#store.lock?.(key, signal) ?? lockInProcess(this.#store, key, signal));
  }
}

export class PersonService {
  readonly #agent: UserAgent;

  constructor(agent: UserAgent) {
    this.#agent = agent;
  }

  async prepare(ports: number[], signal: AbortSignal): Promise<Required<Visit>> {
    const visit = await this.#agent.prepare(ports, signal);
    const { redirectUri, leavesPage } = visit;
    if (typeof redirectUri !== 'string') throw new Error('The user agent gave no redirect URI.');
    return {
      redirectUri,
      leavesPage: Boolean(leavesPage),
      open: async (url) => void (await visit.open(url)),
      nextReturn: async () => visit.nextReturn(),
      land: async (landing: Landing) => void (await visit.land?.(landing)),
    };
  }

  async returned(): Promise<string | undefined> {
    return this.#agent.returned?.();
  }
}

export interface SourceService {
  read(signal: AbortSignal): Promise<string>;
}

/** `name` is what the user calls the function. `format` turns its result into text. */
export function sourceService(
  name: string,
  read: (signal: AbortSignal) => unknown,
  format = (value: unknown) => value,
): SourceService {
  return {
    async read(signal) {
      try {
        const text = format(await read(signal));
        if (typeof text !== 'string') throw new Error('it returned no text');
        return text;
      } catch (error) {
        throw error instanceof GangwayError && error.code !== 'invalid_option'
          ? error
          : new Error(`The ${name} function failed: ${messageOf(error)}`);
      }
    },
  };
}
