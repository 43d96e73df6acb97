// Builds, installs the peers, and runs tests/benchmark on Node 24.
import { run, testTools } from './tools.mjs';

run(process.execPath, ['scripts/build.mjs']);
run('node', ['tests/benchmark/main.mjs', ...process.argv.slice(2)], { env: testTools(), stdio: ['ignore', 1, 2] });
