// What the sections of the benchmark share: the server, bridges on stdio, and tables.
import { Client } from '../acceptance/speed/client.mjs';
import { at, start, until } from '../support/basics.mjs';
import { META } from './shapes.mjs';

export const MCP_REMOTE = [process.execPath, at('tests', 'node_modules', 'mcp-remote', 'dist', 'proxy.js')];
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

export function printCells(title, rows) {
  const columns = Object.keys(Object.values(rows)[0]);
  console.log(`\n| ${title} | ${columns.join(' | ')} |\n|${' --- |'.repeat(columns.length + 1)}`);
  for (const [name, row] of Object.entries(rows)) console.log(`| ${name} | ${Object.values(row).join(' | ')} |`);
}

/** Prints milliseconds by row and column, each also as a multiple of its row's first. */
export function printTable(title, rows) {
  const cells = (row) => mapValues(row, (ms, index) => (index ? againstBase(ms, Object.values(row)[0]) : shown(ms)));
  printCells(title, mapValues(rows, cells));
}
