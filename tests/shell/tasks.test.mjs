import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Client } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { CallToolResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { CLI, start, until } from '../support/basics.mjs';
import { runToEnd, sandboxWith } from '../support/command.mjs';
import { connectHttp, connectStdio, ERAS, WITHOUT_DISCOVERY } from '../support/sdk.mjs';
import { bearer, fronting } from '../worker/scene.mjs';
import { taskServer, text } from './scene.mjs';

const methodsOf = ({ received }) => received.map(({ method }) => method);

describe('a tool that requires a task', { concurrency: 2 }, () => {
  for (const era of ERAS) {
    for (const clientEra of ERAS) {
      test(`answers a ${clientEra} client's plain call to a ${era} server`, async (t) => {
        const server = await taskServer(t, era);
        const peer = await connectStdio(t, clientEra, [server.url], clientEra === 'modern' ? WITHOUT_DISCOVERY : {});
        assert.equal(await peer.text('report'), 'reported');
        assert.equal(await peer.text('ask'), 'teal');
        assert.equal((await peer.call('fail')).isError, true);

        const before = server.received.length;
        assert.equal(await peer.text('plain'), 'at once');
        assert.deepEqual(methodsOf(server).slice(before), ['tools/call']);

        const controller = new AbortController();
        const rejected = assert.rejects(peer.call('forever', {}, { signal: controller.signal }));
        await until(() => server.started.length === 4, 'the task to start');
        controller.abort();
        await Promise.all([rejected, server.cancelled(server.started[3])]);
        assert.equal(server.started.length, 4);
      });
    }

    test(`of a ${era} server answers through the Worker, also after it has restarted`, async (t) => {
      const server = await taskServer(t, era);
      const gateway = await fronting(t, server);
      const [older, modern] = await Promise.all(
        ERAS.map((each) => connectHttp(t, each, gateway.url, { headers: bearer() })),
      );
      assert.deepEqual([await older.text('ask'), await modern.text('ask')], ['teal', 'teal']);
      await gateway.restart();
      assert.equal(await older.text('report'), 'reported');
      assert.equal(server.started.length, 3);
    });

    test(`of a ${era} server is cancelled by Ctrl+C, even before its id has come`, async (t) => {
      let running;
      const server = await taskServer(t, era, async ({ method, params }) => {
        if (method !== 'tools/call' || !(params.task || JSON.stringify(params).includes('/tasks'))) return;
        running.child.kill('SIGINT');
        await new Promise((resolve) => setTimeout(resolve, 200));
      });
      running = start(t, process.execPath, [CLI, 'call', server.url, 'forever'], { env: sandboxWith(t).env });
      assert.equal(await running.ended, 130);
      await server.cancelled(server.started[0]);
    });

    test(`of a ${era} server is asked after again when the connection breaks`, async (t) => {
      let breaks = 2;
      const server = await taskServer(
        t,
        era,
        ({ method }, response) => method?.startsWith('tasks/') && breaks-- > 0 && response.destroy(),
      );
      const { code, stdout } = await runToEnd(t, ['call', server.url, 'report']);
      assert.deepEqual([code, stdout, server.started.length], [0, 'reported\n', 1]);
    });

    test(`of a ${era} server is not started again when it cannot be followed`, async (t) => {
      const server = await taskServer(
        t,
        era,
        ({ method }, response) => method?.startsWith('tasks/') && response.writeHead(405).end(),
      );
      const { code, stderr } = await runToEnd(t, ['call', server.url, 'report']);
      assert.match(stderr, /was started as a task, which could not be followed/);
      assert.deepEqual([code, server.started.length], [1, 1]);
    });
  }

  test("lets a handshake client follow a modern server's tasks", async (t) => {
    const server = await taskServer(t, 'modern');
    const { client } = await connectStdio(t, 'handshake', [server.url]);
    const { tasks } = client.experimental;
    await client.listTools();
    for (const [name, said] of [
      ['report', 'reported'],
      ['ask', 'teal'],
      ['plain', 'at once'],
    ]) {
      const steps = await Array.fromAsync(tasks.callToolStream({ name }));
      assert.deepEqual([steps[0].type, steps.at(-1).result?.content], ['taskCreated', text(said).content]);
      const { taskId } = steps[0].task;
      assert.equal(server.started.includes(taskId), name !== 'plain');
      assert.deepEqual((await tasks.getTaskResult(taskId, CallToolResultSchema)).content, text(said).content);
      await assert.rejects(tasks.cancelTask(taskId), { code: -32602 });
    }
    const { task } = (await tasks.callToolStream({ name: 'forever' }).next()).value;
    assert.equal((await tasks.cancelTask(task.taskId)).status, 'cancelled');
    await server.cancelled(task.taskId);
  });

  test("lets a modern client follow a handshake-era server's tasks", async (t) => {
    const [server, tasks] = [await taskServer(t, 'handshake'), new TasksClientExtension()];
    const client = new Client(
      { name: 'follower', version: '1.0.0' },
      { capabilities: { elicitation: {} }, extensions: [tasks], versionNegotiation: { mode: { pin: '2026-07-28' } } },
    );
    const args = [CLI, server.url, '--protocol', 'auto'];
    await client.connect(new StdioClientTransport({ command: process.execPath, args, env: sandboxWith(t).env }));
    t.after(() => client.close());
    const begin = async (name) => (await tasks.callTool({ name })).task.taskId;

    assert.equal((await tasks.callTool({ name: 'plain' })).kind, 'result');
    const failed = await tasks.waitFor(await begin('fail'));
    assert.deepEqual([failed.status, failed.result.isError], ['completed', true]);

    const asking = await begin('ask');
    const [key] = Object.keys(await until(async () => (await tasks.get(asking)).inputRequests, 'the question'));
    await tasks.update(asking, { [key]: { action: 'accept', content: { colour: 'teal' } } });
    assert.deepEqual((await tasks.waitFor(asking)).result.content, text('teal').content);
    await tasks.cancel(asking);

    const endless = await begin('forever');
    await tasks.cancel(endless);
    assert.equal((await tasks.get(endless)).status, 'cancelled');
    await assert.rejects(tasks.get('unknown'), { code: -32602 });
  });
});
