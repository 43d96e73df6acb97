// Prints the tables of docs/benchmarks.md, which also describes the arguments. Only Markdown goes to stdout.
import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { at } from '../support/basics.mjs';
import { BRIDGES, tables } from './bench.mjs';
import { paths, scaling, starting, translation } from './command.mjs';
import { distant, distantHttp1, openings } from './distant.mjs';
import { runtimes, sdk } from './embedding.mjs';
import { several } from './several.mjs';
import { shell } from './shell.mjs';
import { speed } from './speed.mjs';
import { team } from './team.mjs';
import { worker } from './worker.mjs';

const sections = {
  distant,
  'distant-http1': distantHttp1,
  openings,
  speed,
  paths,
  starting,
  translation,
  scaling,
  several,
  sdk,
  runtimes,
  worker,
  team,
  shell,
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    check: { type: 'boolean' },
    write: { type: 'boolean' },
    rounds: { type: 'string' },
    only: { type: 'string' },
    bridge: { type: 'string', multiple: true, default: [] },
  },
});
const chosen = positionals.length > 0 ? positionals : Object.keys(sections);
const unknown = chosen.find((name) => !(name in sections));
if (unknown) throw new Error(`There is no section "${unknown}". They are: ${Object.keys(sections).join(', ')}`);
if (!/^[1-9]\d*$/.test(values.rounds ?? '1')) throw new Error('--rounds takes a positive integer');

const bridges = { ...BRIDGES };
for (const given of values.bridge) {
  const [, name, command] = /^([^=]*)=?(.*)$/.exec(given);
  if (command) bridges[name] = command.split(' ');
  else delete bridges[name];
}
const options = { bridges, rounds: values.rounds && Number(values.rounds), only: values.only?.split(',') };

function writeTables() {
  const path = at('docs', 'benchmarks.md');
  const refreshed = (table, title) => tables.get(title) ?? table;
  writeFileSync(path, readFileSync(path, 'utf8').replaceAll(/^\| (.*?) \|.*\n(?:\|.*\n)+/gm, refreshed));
}

console.log(`Node ${process.versions.node} on ${availableParallelism()} cores of ${cpus()[0].model}`);
const misses = [];
for (const name of chosen) {
  console.log(`\n<!-- ${name} -->`);
  const [began, cleanUps] = [performance.now(), []];
  try {
    misses.push(...((await sections[name]({ after: (cleanUp) => cleanUps.push(cleanUp) }, options)) ?? []));
  } finally {
    for (const cleanUp of cleanUps.toReversed()) await cleanUp();
  }
  if (values.write) writeTables();
  console.error(`${name} took ${Math.round((performance.now() - began) / 1000)} s`);
}
for (const miss of misses) console.error(`Missed: ${miss}`);
if (values.check && misses.length === 0) console.error('Every target of these sections is met.');
process.exit(values.check && misses.length > 0 ? 1 : 0);
