// One suite of the public API, for every runtime. `host` says what the runtime has.
import cors from './cors.mjs';
import credentials from './credentials.mjs';
import options from './options.mjs';
import ports from './ports.mjs';
import sdk from './sdk.mjs';
import streams from './streams.mjs';
import { remoteStage } from './tools.mjs';

const CASES = { ...streams, ...options, ...credentials, ...ports, ...sdk, ...cors };
const LIMIT_MS = 40_000;

/** Reports each outcome to the stage, and resolves to the runtime's version and the names of the cases. */
export async function runSuite(origin, host) {
  const stage = remoteStage(origin);
  for (const [name, run] of Object.entries(CASES)) {
    let timer;
    const limit = new Promise((_, reject) => (timer = setTimeout(() => reject(new Error('It hung')), LIMIT_MS)));
    const running = run({ stage, host, skip: (reason) => ({ skipped: reason }) });
    const outcome = await Promise.race([running, limit]).catch((error) => ({ failure: `${error}\n${error?.stack}` }));
    clearTimeout(timer);
    await stage.ask('report', { name, ...outcome });
  }
  return { version: host.version, names: Object.keys(CASES) };
}
