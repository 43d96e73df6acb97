// `mcp-gangway/worker`: a Worker in front of a remote MCP server, and its Durable Object class.
import { version } from '../../../package.json';
import { Driver, type Surroundings } from '../../core/driver.ts';
import { inCore, invalidOption, messageOf } from '../../core/errors.ts';
import { fetchClient, headerLines, headerPairs, type HttpClient } from '../../core/http.ts';
import { StoreService } from '../../core/services.ts';
import { Gateway as CoreGateway, type GatewayObject } from '../../generated/gateway.js';
import { ObjectEnd } from './link.ts';
import { coreOptions, type Operator, operatorOf } from './options.ts';
import { platform } from './platform.ts';
import { type Forward, Responder } from './responder.ts';
import type { RuntimeSocket, SocketState } from './sockets.ts';
import type { Gateway, GatewayOptions, LogEntry, ObjectNamespace, ObjectState } from './types.ts';

export type {
  Caller,
  Gateway,
  GatewayOptions,
  LogEntry,
  LoginOptions,
  Permissions,
  ServerOptions,
  UpstreamOptions,
} from './types.ts';

const OBJECT_URL = 'https://object.invalid/';

/** The Durable Objects, as `modules/gateway/src/gateway.rs` imports them. */
interface Objects {
  ask(name: string, headers: string): Promise<string>;
  /** Without a time, erases all that the object has stored. */
  schedule(at: number | undefined): Promise<void>;
}

interface Instance {
  core: CoreGateway;
  operator: Operator;
  objects: Objects;
  forward: Forward;
  surroundings: Surroundings;
}

/** The runtime constructs objects itself, so they find their gateway here. */
let instanceFor: ((env: object) => Instance) | undefined;

/** The runtime sends none, and some servers refuse a request without. */
function withUserAgent(http: HttpClient): HttpClient {
  const named = (lines: string) =>
    /^user-agent$/im.test(lines) ? lines : `${lines}user-agent\nmcp-gangway/${version}\n`;
  return { ...http, send: (request, handler) => http.send({ ...request, headers: named(request.headers) }, handler) };
}

function instantiate(options: GatewayOptions, env: object): Instance {
  platform.load();
  const json = coreOptions(options);
  const operator = operatorOf(options, env);
  const core = inCore(() => new CoreGateway(json, operator));
  const binding = options.binding ?? 'SESSIONS';
  const namespace = (env as Record<string, ObjectNamespace | undefined>)[binding];
  if (!namespace?.idFromName) throw invalidOption('binding', `no Durable Object namespace is bound as ${binding}`);
  const log = options.log ?? ((entry: LogEntry) => console.log(JSON.stringify(entry)));
  const send: Forward = (name, init) => namespace.get(namespace.idFromName(name)).fetch(OBJECT_URL, init);
  return {
    core,
    operator,
    objects: {
      ask: async (name, headers) => (await send(name, { headers: headerPairs(headers) })).text(),
      schedule: () => Promise.reject(new Error('Only a Durable Object has an alarm.')),
    },
    forward: (name, init) =>
      send(name, init).catch((error: unknown) => {
        if (!init.signal?.aborted) log({ type: 'warning', message: `A session's object failed: ${messageOf(error)}` });
        throw error;
      }),
    surroundings: {
      http: withUserAgent(options.fetch ? fetchClient(options.fetch) : platform.http()),
      log: (level, message) => level === 'warn' && log({ type: 'warning', message }),
      onGatewayEntry: log,
    },
  };
}

/**
 * Makes the Worker's default export. Pass a function to take options from the environment.
 * A Worker has one gateway, and must also export `GatewaySession`.
 */
export function createGateway<Env extends object = Record<string, string>>(
  options: GatewayOptions | ((env: Env) => GatewayOptions),
): Gateway<Env> {
  if (instanceFor) throw invalidOption('createGateway', 'a Worker can have only one gateway');
  let instance: Instance | undefined;
  const get = (env: object) =>
    (instance ??= instantiate(typeof options === 'function' ? options(env as Env) : options, env));
  instanceFor = get;
  return {
    async fetch(request, env, context) {
      let ready: Instance;
      try {
        ready = get(env);
      } catch (error) {
        console.error(JSON.stringify({ type: 'warning', message: messageOf(error) }));
        return new Response('The gateway is not configured. Its log says what is wrong.', { status: 503 });
      }
      const answered = ready.operator.authorizationServer?.answer(request, context);
      if (answered) return answered;
      const responder = new Responder(request, ready.forward);
      const headers = headerLines(request.headers);
      const driver = new Driver(ready.surroundings, (own) =>
        ready.core.request(own, ready.objects, responder, request.method, request.url, headers),
      );
      responder.connect(driver);
      // Lets the program cancel its upstream work and free its memory after the client has gone.
      context.waitUntil(driver.done);
      return responder.response;
    },
  };
}

/** One program of an object. It ends when the object is idle, and whatever arrives next starts another. */
interface Running {
  driver: Driver;
  object: GatewayObject;
  links: WeakMap<RuntimeSocket, ObjectEnd>;
}

function hand({ driver, object }: Running, to: Responder | ObjectEnd, method: string, headers: string): void {
  driver.tell(() => inCore(() => object.accept(to, method, OBJECT_URL, headers)));
  to.connect(driver);
}

/** The Durable Object that holds one session. Export it from the Worker, and bind it as `SESSIONS`. */
export class GatewaySession {
  readonly #state: ObjectState & SocketState;
  readonly #env: object;
  #running: Running | undefined;

  constructor(state: ObjectState, env: object) {
    this.#state = state as ObjectState & SocketState;
    this.#env = env;
  }

  async fetch(request: Request): Promise<Response> {
    const [running, headers] = [this.#wake(), headerLines(request.headers)];
    if (!request.headers.has('upgrade')) {
      const responder = new Responder(request, this.#instance.forward);
      hand(running, responder, request.method, headers);
      return responder.response;
    }
    const link = new ObjectEnd(this.#state);
    hand(running, link, request.method, headers);
    if (link.socket) running.links.set(link.socket, link);
    return link.response ?? new Response(null, { status: 500 });
  }

  async alarm(): Promise<void> {
    const { ok } = await this.fetch(new Request(OBJECT_URL));
    // The runtime tries an alarm again that throws.
    if (!ok) throw new Error("The session's expiry could not be dealt with.");
  }

  webSocketMessage(socket: object, message: ArrayBuffer): void {
    this.#linkOn(socket as RuntimeSocket)?.receive(message);
  }

  webSocketClose(socket: object): void {
    this.#linkOn(socket as RuntimeSocket)?.lose();
  }

  webSocketError(socket: object): void {
    this.webSocketClose(socket);
  }

  get #instance(): Instance {
    if (!instanceFor) throw invalidOption('GatewaySession', 'its Worker must call createGateway');
    return instanceFor(this.#env);
  }

  #wake(): Running {
    if (this.#running?.driver.isRunning) return this.#running;
    const running = (this.#running = { ...this.#start(this.#instance), links: new WeakMap() });
    for (const socket of this.#state.getWebSockets()) this.#linkOn(socket);
    return running;
  }

  /** Hands the program a link that is older than it, unless it has it already. */
  #linkOn(socket: RuntimeSocket): ObjectEnd | undefined {
    const headers = ObjectEnd.headersOf(socket);
    if (headers === null) return undefined;
    const running = this.#wake();
    if (!running.links.has(socket)) {
      const link = new ObjectEnd(this.#state, socket);
      running.links.set(socket, link);
      hand(running, link, 'RESUME', headers);
    }
    return running.links.get(socket);
  }

  #start({ core, objects, surroundings }: Instance): { driver: Driver; object: GatewayObject } {
    const { storage } = this.#state;
    const store = new StoreService({
      get: (key) => storage.get<string>(key),
      set: (key, text) => storage.put(key, text),
      delete: async (key) => void (await storage.delete(key)),
    });
    const schedule: Objects['schedule'] = async (at) => {
      await (at === undefined ? Promise.all([storage.deleteAlarm(), storage.deleteAll()]) : storage.setAlarm(at));
    };
    let object!: GatewayObject;
    const driver = new Driver(surroundings, (own) =>
      (object = core.object(own, { ...objects, schedule }, store)).run(),
    );
    driver.done.then(
      () => object.free(),
      (error: unknown) => surroundings.log?.('warn', messageOf(error)),
    );
    return { driver, object };
  }
}
