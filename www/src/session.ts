// One connection to a server, as state that the views watch.
import {
  Client,
  type ElicitRequestParams,
  type ElicitResult,
  type Prompt,
  type Resource,
  type ResourceTemplateType,
  type Tool,
} from '@modelcontextprotocol/client';
import { signal } from '@preact/signals';
import type { BridgeEvent } from 'mcp-gangway';
import { workerTransport } from './link.ts';
import { noteSignIn } from './records.ts';
import { Timeline } from './timeline.ts';
import type { Target } from './worker-messages.ts';

/** A person decides when to give up, and fresh answers are the point of the page. */
export const PATIENT = { timeout: 2 ** 31 - 1, cacheMode: 'bypass' } as const;

export type Item =
  | { kind: 'tool'; of: Tool }
  | { kind: 'resource'; of: Resource }
  | { kind: 'template'; of: ResourceTemplateType }
  | { kind: 'prompt'; of: Prompt };

export const SHELVES = ['tools', 'resources', 'prompts'] as const;
export type Shelf = (typeof SHELVES)[number];
export interface Listing {
  items: Item[];
  error?: Error;
}

export interface Question {
  id: number;
  params: ElicitRequestParams;
  answer(result: ElicitResult): void;
}

const METHOD_NOT_FOUND = -32601;

async function list(client: Client, shelf: Shelf): Promise<Item[]> {
  if (!client.getServerCapabilities()?.[shelf]) return [];
  if (shelf === 'tools') return (await client.listTools({}, PATIENT)).tools.map((of) => ({ kind: 'tool', of }));
  if (shelf === 'prompts') return (await client.listPrompts({}, PATIENT)).prompts.map((of) => ({ kind: 'prompt', of }));
  const [{ resources }, { resourceTemplates }] = await Promise.all([
    client.listResources({}, PATIENT),
    client.listResourceTemplates({}, PATIENT).catch((error) => {
      if (error.code !== METHOD_NOT_FOUND) throw error;
      return { resourceTemplates: [] };
    }),
  ]);
  return [
    ...resources.map((of): Item => ({ kind: 'resource', of })),
    ...resourceTemplates.map((of): Item => ({ kind: 'template', of })),
  ];
}

let nextId = 0;

export class Session {
  readonly id = nextId++;
  readonly target: Target;
  readonly timeline = new Timeline();
  readonly state = signal<'connecting' | 'connected' | 'closed' | Error>('connecting');
  /** Where a person must go, while a sign-in waits for one. */
  readonly signInUrl = signal<string>();
  /** The revision that the server speaks, if the bridge translates for it. */
  readonly translatedTo = signal<string | null>(null);
  readonly listings = { tools: signal<Listing>(), resources: signal<Listing>(), prompts: signal<Listing>() };
  readonly questions = signal<Question[]>([]);
  client = this.#newClient();
  #signInEnded: (() => void) | undefined;

  constructor(target: Target) {
    this.target = target;
    this.#open().catch((error: Error) => this.#end(error));
  }

  close(): void {
    this.#end('closed');
  }

  #end(state: 'closed' | Error): void {
    if (this.state.value === 'closed' || this.state.value instanceof Error) return;
    this.state.value = state;
    this.signInUrl.value = undefined;
    void this.client.close();
  }

  async #open(): Promise<void> {
    const connect = () =>
      this.client.connect(
        workerTransport(
          this.target,
          (event) => this.#hear(event),
          (error) => this.#end(error),
        ),
        PATIENT,
      );
    await connect();
    // If a person is slow, the bridge greets us in the server's name. The real greeting takes a new connection.
    if (this.signInUrl.value) {
      await new Promise<void>((resolve) => (this.#signInEnded = resolve));
      // This throws the reason if the sign-in failed.
      await this.client.listTools({}, PATIENT).catch((error) => {
        if (error.code !== METHOD_NOT_FOUND) throw error;
      });
      await this.client.close();
      if (this.state.value === 'closed') return;
      this.client = this.#newClient();
      await connect();
    }
    this.state.value = 'connected';
    for (const shelf of SHELVES) void this.#load(shelf);
  }

  #newClient(): Client {
    const capabilities = { elicitation: { form: {}, url: {} } };
    const client = new Client({ name: 'mcp-gangway-page', version: '0.1.0' }, { capabilities });
    client.setRequestHandler('elicitation/create', ({ params }, { mcpReq }) => this.#ask(params, mcpReq.signal));
    for (const shelf of SHELVES) {
      client.setNotificationHandler(`notifications/${shelf}/list_changed`, () => {
        if (this.state.value === 'connected') void this.#load(shelf);
      });
    }
    return client;
  }

  async #load(shelf: Shelf): Promise<void> {
    this.listings[shelf].value = await list(this.client, shelf).then(
      (items) => ({ items }),
      (error: Error) => ({ items: [], error }),
    );
  }

  #ask(params: ElicitRequestParams, withdrawn: AbortSignal): Promise<ElicitResult> {
    return new Promise((resolve) => {
      const id = nextId++;
      const answer = (result: ElicitResult) => {
        this.questions.value = this.questions.value.filter((question) => question.id !== id);
        resolve(result);
      };
      withdrawn.addEventListener('abort', () => answer({ action: 'cancel' }));
      this.questions.value = [...this.questions.value, { id, params, answer }];
    });
  }

  #hear(event: BridgeEvent): void {
    this.timeline.add(event);
    if (event.type === 'session' && event.state === 'translated') this.translatedTo.value = event.protocolVersion;
    if (event.type !== 'signIn' || this.state.value === 'closed') return;
    this.signInUrl.value = event.state === 'waiting' ? event.url : undefined;
    if (event.state === 'signedIn') noteSignIn(this.target.url);
    if (event.state !== 'waiting') this.#signInEnded?.();
  }
}
