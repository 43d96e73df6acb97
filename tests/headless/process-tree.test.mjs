import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import { until } from '../support/basics.mjs';
import { ending, fileWith, launch } from '../support/command.mjs';
import { onPosix, onWindows } from '../support/windows.mjs';

// A server with a worker that ignores SIGTERM. It listens unless it is to stay in its boot.
const FAMILY = `
const worker = require('node:child_process').spawn('sh', ['-c', 'trap "" TERM; echo; exec sleep 300'], {
  detached: Boolean(process.env.DETACHED),
});
process.on('SIGTERM', () => {
  require('node:fs').writeFileSync(__filename + '.farewell', '');
  process.exit();
});
const announce = () => console.log('family', process.ppid, process.pid, worker.pid, 'complete');
worker.stdout.once('data', () => {
  if (process.env.BOOTING) return announce();
  require('node:http').createServer((_, response) => response.writeHead(500).end()).listen(process.env.PORT, '127.0.0.1', announce);
});`;

const LAUNCHERS = {
  'a shell': (file) => ['sh', '-c', `"${process.execPath}" "${file}"; echo over`],
  'npm start'(file) {
    writeFileSync(join(dirname(file), 'package.json'), JSON.stringify({ scripts: { start: `node "${file}"` } }));
    return ['npm', '--no-update-notifier', '--prefix', dirname(file), 'start'];
  },
};

const signal = (name, ended) => [({ child }) => child.kill(name), ended];
const ENDINGS = {
  'closed stdin': [({ child }) => child.stdin.end(), 'code 0'],
  'closed stdout': [({ child }) => child.stdout.destroy(), 'code 0'],
  SIGINT: signal('SIGINT', 'code 130'),
  SIGTERM: signal('SIGTERM', 'code 143'),
  SIGHUP: signal('SIGHUP', 'code 129'),
  SIGKILL: signal('SIGKILL', 'SIGKILL'),
};

// A zombie has ended, though nothing may ever reap it.
function isRunning(pid) {
  try {
    if (process.platform !== 'linux') return process.kill(Number(pid), 0);
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'latin1'));
  } catch {
    return false;
  }
}

async function family(t, launcher, env, subcommand = 'run') {
  const file = fileWith(t, FAMILY, 'family.cjs');
  const client = launch(t, [subcommand, '--', ...LAUNCHERS[launcher](file)], { env });
  const [, ...pids] = await until(() => /family (\d+) (\d+) (\d+) complete/.exec(client.bridge.stderr));
  assert.ok(pids.every(isRunning));
  const gone = () => until(() => !pids.some(isRunning), 'the tree to end');
  return { client, gone, wasAsked: () => existsSync(`${file}.farewell`) };
}

describe("the server's whole tree ends", { concurrency: 4, ...onPosix }, () => {
  for (const [cause, [end, ended]] of Object.entries(ENDINGS)) {
    for (const [launcher, env] of [
      ['npm start', {}],
      ['a shell', { BOOTING: '1' }],
    ]) {
      test(`on ${cause}, behind ${launcher}${env.BOOTING ? ', during the boot' : ''}`, async (t) => {
        const { client, gone, wasAsked } = await family(t, launcher, env);
        end(client.bridge);
        assert.equal(await ending(client), ended);
        await gone();
        assert.equal(wasAsked(), cause !== 'SIGKILL');
      });
    }
  }

  test('with a descendant in a group of its own', { skip: process.platform !== 'linux' }, async (t) => {
    const { client, gone } = await family(t, 'a shell', { DETACHED: '1' });
    client.closeStdin();
    await gone();
  });

  test('when check is interrupted', async (t) => {
    const { client, gone } = await family(t, 'a shell', { BOOTING: '1' }, 'check');
    client.bridge.child.kill('SIGINT');
    assert.equal(await ending(client), 'code 130');
    await gone();
  });
});

describe('on Windows, a server behind a .cmd ends with its worker', onWindows, () => {
  const SERVER = `
    const code = 'setTimeout(() => {}, 300_000)';
    const worker = require('node:child_process').spawn(process.execPath, ['-e', code], { detached: true });
    console.log('family', process.pid, worker.pid, 'complete');`;
  for (const cause of ['closed stdin', 'SIGKILL']) {
    test(`on ${cause}`, async (t) => {
      const shim = fileWith(t, `@"${process.execPath}" "${fileWith(t, SERVER, 'server.cjs')}"\r\n`, 'start.cmd');
      const client = launch(t, ['run', '--', shim]);
      const [, ...pids] = await until(() => /family (\d+) (\d+) complete/.exec(client.bridge.stderr));
      assert.ok(pids.every(isRunning));
      ENDINGS[cause][0](client.bridge);
      await until(() => !pids.some(isRunning), 'the tree to end');
    });
  }
});
