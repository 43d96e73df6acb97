// One connection to a server, as state that the views watch. It outlasts the server's restarts.
import { signal } from '@preact/signals';
import { Client } from './client.ts';
import { ServerError } from './failures.ts';
import { asObject, isObject, type JsonObject } from './json.ts';
import { fingerprint, list, type Listing, type Shelf, SHELVES } from './listings.ts';
import { Timeline } from './timeline.ts';
import type { Exchange, StateEvent, Target } from './worker/messages.ts';

export interface Question {
  id: number;
  params: JsonObject;
  answer(result: { action: 'accept' | 'decline' | 'cancel'; content?: JsonObject }): void;
}

const INITIALIZE = {
  protocolVersion: '2025-11-25',
  capabilities: { elicitation: { form: {}, url: {} } },
  clientInfo: { name: 'mcp-gangway-page', version: '0.1.0' },
};
const CHECK_EVERY_MS = 5000;
/** A proxy answers with the numbers among these when the server behind it is down. */
const SIGNS_OF_OUTAGE: Exchange['status'][] = ['unreachable', 502, 503, 504];

let nextId = 0;

export class Session {
  readonly id = nextId++;
  readonly target: Target;
  readonly timeline = new Timeline();
  readonly state = signal<'connecting' | 'connected' | 'closed' | Error>('connecting');
  /** Whether the last request found no server. */
  readonly isDown = signal(false);
  /** The result of the latest `initialize`. */
  readonly server = signal<JsonObject>({});
  /** Where a person must go, while a sign-in waits for one. */
  readonly signInUrl = signal<string>();
  /** The revision that the server speaks, if the bridge translates for it. */
  readonly translatedTo = signal<string | null>(null);
  readonly listings = { tools: signal<Listing>(), resources: signal<Listing>(), prompts: signal<Listing>() };
  readonly questions = signal<Question[]>([]);
  client: Client;
  readonly #checks = setInterval(() => void this.#check(), CHECK_EVERY_MS);
  /** The shelves that are being listed, and whether each must then be listed again. */
  readonly #loading = new Map<Shelf, boolean>();
  #signInEnded: (() => void) | undefined;
  #serverKeepsSession = false;
  #mayHaveRestarted = false;

  constructor(target: Target) {
    this.target = target;
    this.client = this.#newClient();
    this.#open().catch((error: Error) => this.#end(error));
  }

  offers(shelf: Shelf): boolean {
    return !!asObject(this.server.value.capabilities)[shelf];
  }

  /** Asks the server again what it is and what it offers. */
  async refresh(): Promise<void> {
    if (this.isDown.value) return this.#check();
    this.#mayHaveRestarted = false;
    // The bridge replaces a lost session. Without sessions nothing shows a restart, and beginning anew loses nothing.
    if (!this.#serverKeepsSession && !this.client.hasPendingRequests) {
      try {
        await this.#initializeAnew();
      } catch (error) {
        if (!this.isDown.value) this.#end(error as Error);
        return;
      }
    }
    this.#loadAll();
  }

  close(): void {
    this.#end('closed');
  }

  get #hasEnded(): boolean {
    return this.state.value === 'closed' || this.state.value instanceof Error;
  }

  #end(state: 'closed' | Error): void {
    if (this.#hasEnded) return;
    this.state.value = state;
    this.signInUrl.value = undefined;
    clearInterval(this.#checks);
    this.client.close();
  }

  async #open(): Promise<void> {
    await this.#initialize();
    // If a person is slow, the bridge answers in the server's name. The real answer takes a new connection.
    if (this.signInUrl.value) {
      await new Promise<void>((resolve) => (this.#signInEnded = resolve));
      // This throws the reason if the sign-in failed.
      await this.client.request('tools/list').catch((error: unknown) => {
        if (!(error instanceof ServerError)) throw error;
      });
      await this.#initializeAnew();
    }
    if (this.#hasEnded) return;
    this.state.value = 'connected';
    this.#loadAll();
  }

  async #initialize(): Promise<void> {
    const result = await this.client.request('initialize', INITIALIZE);
    if (!isObject(result)) throw new Error('The result of initialize is not an object.');
    this.server.value = result;
    this.client.notify('notifications/initialized');
  }

  async #initializeAnew(): Promise<void> {
    if (this.#hasEnded) return;
    this.client.close();
    this.client = this.#newClient();
    this.translatedTo.value = null;
    await this.#initialize();
  }

  #newClient(): Client {
    return new Client(this.target, this.timeline, {
      request: (method, params, withdrawn) => {
        if (method === 'ping') return Promise.resolve({});
        return method === 'elicitation/create' ? this.#ask(params, withdrawn) : undefined;
      },
      notification: (method) => {
        const shelf = SHELVES.find((name) => method === `notifications/${name}/list_changed`);
        if (shelf) void this.#load(shelf);
      },
      state: (event) => this.#noteState(event),
      exchange: (exchange) => this.#noteExchange(exchange),
      initializeResult: (result) => {
        if (this.#serverKeepsSession) this.server.value = asObject(result);
      },
      failure: (error) => this.#end(error),
    });
  }

  /** Where no open response would show that the server has gone or changed, the page asks. */
  async #check(): Promise<void> {
    if (this.state.value !== 'connected' || document.hidden || this.client.hasPendingRequests) return;
    if (this.isDown.value || !this.client.hasOpenResponse) {
      // A list rather than a ping, which the bridge itself answers for a server of 2026-07-28.
      const shelf = SHELVES.find((name) => this.offers(name));
      const method = shelf ? `${shelf}/list` : 'ping';
      const result = await this.client.request(method, {}, { isQuiet: true }).catch(() => undefined);
      if (shelf && result && fingerprint(shelf, result) !== this.listings[shelf].value?.fingerprint) {
        this.#mayHaveRestarted = true;
      }
    }
    if (this.#mayHaveRestarted && !this.isDown.value) await this.refresh();
  }

  #loadAll(): void {
    for (const shelf of SHELVES) void this.#load(shelf);
  }

  async #load(shelf: Shelf): Promise<void> {
    if (this.state.value !== 'connected') return;
    if (this.#loading.has(shelf)) return void this.#loading.set(shelf, true);
    do {
      this.#loading.set(shelf, false);
      const listing: Listing = this.offers(shelf) ? await list(this.client, shelf) : { items: [], unusable: [] };
      const keepsLastKnown = listing.error && this.isDown.value && this.listings[shelf].value;
      if (!keepsLastKnown) this.listings[shelf].value = listing;
    } while (this.#loading.get(shelf));
    this.#loading.delete(shelf);
  }

  #ask(params: JsonObject, withdrawn: AbortSignal): Promise<JsonObject> {
    return new Promise((resolve) => {
      const id = nextId++;
      const answer: Question['answer'] = (result) => {
        this.questions.value = this.questions.value.filter((question) => question.id !== id);
        resolve(result);
      };
      withdrawn.addEventListener('abort', () => answer({ action: 'cancel' }));
      this.questions.value = [...this.questions.value, { id, params, answer }];
    });
  }

  #noteExchange({ isMcp, hasSession, status }: Exchange): void {
    this.#serverKeepsSession ||= hasSession;
    if (!isMcp || status === 'hidden') return;
    const wasDown = this.isDown.value;
    this.isDown.value = SIGNS_OF_OUTAGE.includes(status);
    if (wasDown && !this.isDown.value) this.#mayHaveRestarted = true;
  }

  #noteState(event: StateEvent): void {
    if (event.type === 'signIn') {
      this.signInUrl.value = event.state === 'waiting' ? event.url : undefined;
      if (event.state !== 'waiting') this.#signInEnded?.();
      return;
    }
    this.#serverKeepsSession ||= event.transport === 'sse';
    if (event.state === 'translated') this.translatedTo.value = event.protocolVersion;
    if (event.state === 'replaced') this.#loadAll();
  }
}
