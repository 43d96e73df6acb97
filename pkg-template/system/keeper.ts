// A process that stands between us and a server on Windows, and ends the server's tree when we are gone.
//
// When a Node process is killed there, its children die with it but theirs do not, and `taskkill` can no
// longer find them. A server behind a `.cmd` is such a grandchild. So the server's parent must outlive us.
import { join } from 'node:path';
import spawn from 'cross-spawn';

export interface Order {
  command: string[];
  env: NodeJS.ProcessEnv;
  cwd: string | undefined;
}

export interface Report {
  startError: string;
}

/** How long a descendant that holds the pipes may put off the news that the server has ended. */
const LAST_OUTPUT_MS = 200;
const TASKKILL = join(process.env['SystemRoot'] ?? 'C:\\Windows', 'System32', 'taskkill.exe');

process.once('message', ({ command: [program = '', ...words], env, cwd }: Order) => {
  // With inherited streams, Windows would open a console window for it.
  const server = spawn(program, words, { env, cwd, stdio: 'pipe', windowsHide: true });
  server.stdout?.pipe(process.stdout.on('error', () => {}));
  server.stderr?.pipe(process.stderr.on('error', () => {}));
  server.on('error', ({ message }) => process.send?.({ startError: message } satisfies Report, () => process.exit(1)));
  server.on('exit', (code) => {
    const exit = () => process.exit(code ?? 1);
    server.once('close', exit);
    setTimeout(exit, LAST_OUTPUT_MS);
  });
  process.once('disconnect', () => {
    // Once the server has ended, its id may be another process's.
    if (server.exitCode === null) spawn.sync(TASKKILL, ['/pid', String(server.pid), '/T', '/F'], { windowsHide: true });
    process.exit();
  });
});
