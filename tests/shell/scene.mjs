// Servers with tasks in each era, a server that answers with given text, and the command on a terminal.
import { randomUUID } from 'node:crypto';
import { json, text as textOf } from 'node:stream/consumers';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { InMemoryTaskMessageQueue, InMemoryTaskStore } from '@modelcontextprotocol/sdk/experimental/tasks';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { ElicitResultSchema } from '@modelcontextprotocol/sdk/types.js';
import * as modern from '@modelcontextprotocol/server';
import * as extension from '@modelcontextprotocol/server/ext/tasks';
import { serve, start, until } from '../support/basics.mjs';
import { COMMAND, sandboxWith } from '../support/command.mjs';

const INFO = { name: 'tasks', version: '1.0.0' };
const QUESTION = {
  method: 'elicitation/create',
  params: { message: 'Which colour?', requestedSchema: { type: 'object', properties: { colour: { type: 'string' } } } },
};
export const text = (value) => ({ content: [{ type: 'text', text: value }] });

/** Each requires a task, and resolves to its result. There is also `plain`, which does not. */
const WORK = {
  report: async () => text('reported'),
  ask: async (ask) => text((await ask()).content.colour),
  fail: async () => ({ ...text('out of coal'), isError: true }),
  forever: () => new Promise(() => {}),
};

function sessionServer(taskStore, started) {
  const capabilities = { tasks: { cancel: {}, requests: { tools: { call: {} } } } };
  const server = new McpServer(INFO, { capabilities, taskStore, taskMessageQueue: new InMemoryTaskMessageQueue() });
  server.registerTool('plain', {}, () => text('at once'));
  for (const [name, work] of Object.entries(WORK)) {
    async function createTask({ taskStore: store, sendRequest }) {
      const task = await store.createTask({ ttl: 60_000, pollInterval: 20 });
      started.push(task.taskId);
      async function ask() {
        await store.updateTaskStatus(task.taskId, 'input_required');
        return sendRequest(QUESTION, ElicitResultSchema, { relatedTask: { taskId: task.taskId } });
      }
      const finish = (result) => store.storeTaskResult(task.taskId, result.isError ? 'failed' : 'completed', result);
      setTimeout(
        () =>
          work(ask)
            .then(finish)
            .catch(() => {}),
        30,
      );
      return { task };
    }
    server.experimental.tasks.registerToolTask(name, { execution: { taskSupport: 'required' } }, { createTask });
  }
  return server;
}

const KINDS = {
  async handshake(t, started) {
    const store = new InMemoryTaskStore();
    const sessions = new Map();
    t.after(() => store.cleanup());
    async function handle(request, response, body) {
      let transport = sessions.get(request.headers['mcp-session-id']);
      if (!transport) {
        const onsessioninitialized = (id) => sessions.set(id, transport);
        transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized });
        await sessionServer(store, started).connect(transport);
        t.after(() => transport.close());
      }
      return transport.handleRequest(request, response, body);
    }
    return { handle, statusOf: async (id) => store.getAllTasks().find(({ taskId }) => taskId === id).status };
  },

  async modern(t, started) {
    const store = new extension.InMemoryTaskStore();
    function create() {
      const tasks = new extension.TasksExtension(store, { defaultPollIntervalMs: 20 });
      const server = new modern.McpServer(INFO, { extensions: [tasks] });
      server.registerTool('plain', {}, () => text('at once'));
      for (const [name, work] of Object.entries(WORK)) {
        server.registerTool(name, {}, async (context) => {
          const task = await tasks.create(context);
          const running = store.handle(task.taskId);
          started.push(task.taskId);
          const ask = async () => (await running.requireInput({ colour: QUESTION })).colour;
          setTimeout(
            () =>
              work(ask)
                .then((result) => running.complete(result))
                .catch(() => {}),
            30,
          );
          return task;
        });
      }
      return server;
    }
    const handler = modern.createMcpHandler(create, { legacy: 'reject' });
    t.after(() => (store.close(), handler.close()));
    return { handle: toNodeHandler(handler), statusOf: async (id) => (await store.get(id)).status };
  },
};

/** `guard(message, response)` may answer itself, and returns true if it has. */
export async function taskServer(t, era, guard) {
  const [started, received] = [[], []];
  const { handle, statusOf } = await KINDS[era](t, started);
  const { origin } = await serve(t, async (request, response) => {
    const body = request.method === 'POST' ? await json(request) : undefined;
    if (body) received.push(body);
    if (!(body && (await guard?.(body, response)))) await handle(request, response, body);
  });
  const cancelled = (id) => until(async () => (await statusOf(id)) === 'cancelled', 'the task to be cancelled');
  return { url: `${origin}/mcp`, started, received, cancelled };
}

/** Lists `tools`, one a page, and answers a call with `result`. Either may be JSON text. `calls` has each call's text. */
export async function fixedServer(t, tools, result = text('done')) {
  const spelt = (value) => (typeof value === 'string' ? value : JSON.stringify(value));
  const server = { tools, calls: [] };
  const { origin } = await serve(t, async (request, response) => {
    const body = await textOf(request);
    if (request.method !== 'POST') return response.writeHead(405).end();
    const { id, method, params } = JSON.parse(body);
    if (id === undefined) return response.writeHead(202).end();
    if (method === 'tools/call') server.calls.push(body);
    const page = Number(params?.cursor ?? 0);
    const next = page + 1 < server.tools.length ? `,"nextCursor":"${page + 1}"` : '';
    const answer = {
      initialize: { protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo: INFO },
      'tools/list': `{"tools":[${server.tools.slice(page, page + 1).map(spelt)}]${next}}`,
      'tools/call': result,
    }[method];
    response.writeHead(200, { 'content-type': 'application/json' });
    response.end(
      `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${answer.error ? `"error":${spelt(answer.error)}` : `"result":${spelt(answer)}`}}`,
    );
  });
  return Object.assign(server, { url: `${origin}/mcp` });
}

/** Runs the command under util-linux's `script`, which gives it a terminal. `stdout` is all that is shown. */
export function onTerminal(t, args, base = sandboxWith(t).env) {
  const line = [...COMMAND, ...args].map((word) => `'${word}'`).join(' ');
  const env = { ...base, TERM: 'xterm', SHELL: '/bin/sh' };
  const running = start(t, 'script', ['--quiet', '--return', '--command', `exec ${line}`, '/dev/null'], { env });
  let seen = 0;
  running.answer = async (prompt, typed) => {
    await until(() => running.stdout.includes(prompt, seen), `the prompt ${prompt}`);
    seen = running.stdout.length;
    running.child.stdin.write(typed);
  };
  return running;
}
