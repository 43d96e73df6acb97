// Prints the tables of docs/benchmarks.md. Arguments pick sections: `npm run bench -- worker sdk`.
import { availableParallelism, cpus } from 'node:os';
import { bridges, paths, scaling, starting, translation } from './command.mjs';
import { runtimes, sdk } from './embedding.mjs';
import { worker } from './worker.mjs';

const sections = { bridges, starting, translation, paths, scaling, sdk, runtimes, worker };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(sections);
const unknown = chosen.find((name) => !(name in sections));
if (unknown) throw new Error(`There is no section "${unknown}". They are: ${Object.keys(sections).join(', ')}`);

console.log(`Node ${process.versions.node} on ${availableParallelism()} cores of ${cpus()[0].model}`);
for (const name of chosen) {
  console.log(`\n== ${name}`);
  const cleanUps = [];
  try {
    await sections[name]({ after: (cleanUp) => cleanUps.push(cleanUp) });
  } finally {
    for (const cleanUp of cleanUps.toReversed()) await cleanUp();
  }
}
