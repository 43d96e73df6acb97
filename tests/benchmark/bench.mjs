// What the sections of the benchmark share: the server, bridges on stdio, and tables.
import { Client } from '../acceptance/speed/client.mjs';
import { CLI, at, start, until } from '../support/basics.mjs';
import { META } from './shapes.mjs';

export const OURS = [process.execPath, CLI];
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

/** Prints milliseconds by row and column, each also as a multiple of its row's first. */
export function printTable(title, rows) {
  const columns = [...new Set(Object.values(rows).flatMap(Object.keys))];
  console.log(`\n| ${title} | ${columns.join(' | ')} |\n|${' --- |'.repeat(columns.length + 1)}`);
  for (const [name, row] of Object.entries(rows)) {
    const [first, base] = Object.entries(row)[0];
    const cell = (column) => shown(row[column]) + (column === first ? '' : ` (${(row[column] / base).toFixed(2)}x)`);
    console.log(`| ${name} | ${columns.map((column) => (column in row ? cell(column) : '')).join(' | ')} |`);
  }
}
