// What the sections of the benchmark share: the server, bridges on stdio, and tables.
import { at, start, until } from '../support/basics.mjs';
import { COMMAND } from '../support/command.mjs';
import { Client } from './client.mjs';
import { META, median } from './shapes.mjs';

const peer = (name, script) => [process.execPath, at('tests', 'node_modules', name, 'dist', script)];

export const BRIDGES = {
  'mcp-gangway': COMMAND,
  'mcp-remote': peer('mcp-remote', 'proxy.js'),
  supergateway: [...peer('supergateway', 'index.js'), '--logLevel', 'none', '--streamableHttp'],
  floor: [process.execPath, at('tests', 'benchmark', 'floor.cjs')],
};
export const SERVER = at('tests', 'benchmark', 'server.mjs');

/** Resolves to its origin. */
export function startServer(t, { key, cert } = {}) {
  const running = start(t, process.execPath, [SERVER, '0', ...(key ? [key, cert] : [])]);
  return until(() => running.stdout.trim(), 'the server');
}

/** A contender on stdio. A modern one skips the handshake. */
export async function overStdio(t, command, url, { isModern } = {}) {
  const client = new Client(command, url);
  t.after(() => client.close());
  if (!isModern) await client.initialize();
  const request = async (method, params) =>
    (await client.request(method, isModern ? { ...params, _meta: META } : params)).result;
  return Object.assign(request, { client });
}

const shown = (ms) => (ms < 2 ? `${Math.round(ms * 1000)} µs` : `${ms.toFixed(ms < 100 ? 1 : 0)} ms`);

export const againstBase = (ms, base) => `${shown(ms)} (${(ms / base).toFixed(2)}x)`;
export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value], index) => [key, change(value, index)]));

/** The Markdown of each table that has been printed, by the first cell of its head. */
export const tables = new Map();

export function printCells(title, rows) {
  const columns = Object.keys(Object.values(rows)[0] ?? {});
  const line = (cells) => `| ${cells.join(' | ')} |\n`;
  const head = [[title, ...columns], Array(columns.length + 1).fill('---')];
  const body = Object.entries(rows).map(([name, row]) => [name, ...Object.values(row)]);
  tables.set(title, [...head, ...body].map(line).join(''));
  process.stdout.write(`\n${tables.get(title)}`);
}

/** Prints figures by row and column, each also as a multiple of its row's first. One that is missing has failed. */
export function compare(title, rows, show) {
  const cell = (value, base) => {
    if (value === undefined) return 'failed';
    return base === undefined ? show(value) : `${show(value)} (${(value / base).toFixed(2)}x)`;
  };
  const cells = (row) => mapValues(row, (value, index) => cell(value, index ? Object.values(row)[0] : undefined));
  printCells(title, mapValues(rows, cells));
}

/** Like `compare`, for milliseconds. */
export const printTable = (title, rows) => compare(title, rows, shown);

/** Collects the figures of several bridges over several runs. A run that fails is reported, and has none. */
export function samplesOf(bridges) {
  const samples = {};
  return {
    async take(name, run) {
      const figures = await run.catch(({ message }) => console.error(`${name} failed: ${message.split('\n')[0]}`));
      for (const [figure, value] of Object.entries(figures ?? {}))
        (samples[figure] ??= mapValues(bridges, () => []))[name].push(value);
    },
    medians: () => mapValues(samples, (row) => mapValues(row, median)),
  };
}
