import assert from 'node:assert/strict';
import { createPrivateKey } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { FLAGS } from '../../pkg-template/cli/flags.ts';
import { at } from '../support/basics.mjs';
import { launch, runToEnd, scripted } from '../support/command.mjs';
import { blocksOf, page } from '../support/manual.mjs';

const reference = page('command');
const found = (text, pattern) => [...text.matchAll(pattern)].map(([, match]) => match);

test('the reference and --help list the same commands, and every flag of the parser', async (t) => {
  const { code, stdout: help } = await runToEnd(t, ['--help']);
  assert.deepEqual([code, (await runToEnd(t, ['-h'])).stdout], [0, help]);
  assert.deepEqual(found(reference, /^\| `(mcp-gangway .*?)` \|/gm), found(help, /^ {2}(mcp-gangway .*?) {2}/gm));

  const flags = Object.entries(FLAGS).map(([name, { value, repeats }]) => [
    `--${name} ${value ?? ''}`.trim(),
    Boolean(repeats),
  ]);
  const rows = [...reference.split('## Environment')[0].matchAll(/^\| `(--.*?)` \| (.*)/gm)];
  assert.deepEqual(
    rows.map(([, flag, meaning]) => [flag.replaceAll('\\|', '|'), meaning.includes('*Repeats*')]),
    flags,
  );
  for (const [flag] of flags) assert.ok(help.includes(`\n  ${flag} `), flag);
});

test('the reference names every environment variable that the command reads', () => {
  const source = ['cli', 'system']
    .flatMap((folder) =>
      readdirSync(at('pkg-template', folder), { recursive: true }).map((name) => at('pkg-template', folder, name)),
    )
    .filter((path) => path.endsWith('.ts'))
    .map((path) => readFileSync(path, 'utf8'))
    .join('');
  const patterns = [/process\.env\['(\w+)'\]/g, /\{ ([\w, ]+) \} = process\.env/g, /proxyVariable\('(\w+)'\)/g];
  const names = patterns.flatMap((pattern) => found(source, pattern)).flatMap((list) => list.split(', '));
  assert.ok(names.length > 5);
  for (const name of names) assert.ok(reference.includes(`\`${name.toUpperCase()}\``), name);
});

test('the manual, the types and the core list the same error codes', () => {
  const source = (...path) => readFileSync(at(...path), 'utf8');
  const variants = found(/pub enum Code \{[^}]*/.exec(source('wire', 'src', 'error.rs'))[0], /^ {4}(\w+),$/gm);
  const codes = variants.map((name) => name.replace(/\B[A-Z]/g, '_$&').toLowerCase()).toSorted();
  assert.ok(codes.includes('tool_hidden'));
  const [union] = found(source('pkg-template', 'generated', 'twins.ts'), /^export type Code =([^;]*);/gm);
  assert.deepEqual(found(union, /"(\w+)"/g).toSorted(), codes);
  assert.deepEqual(found(page('limits-and-errors'), /^\| `(\w+)` \|/gm).toSorted(), codes);
});

test('keygen prints a new RSA-2048 key each time', async (t) => {
  const [first, second] = [await runToEnd(t, ['keygen']), await runToEnd(t, ['keygen'])];
  assert.deepEqual([first.code, first.stderr], [0, '']);
  assert.equal(createPrivateKey(first.stdout).asymmetricKeyDetails.modulusLength, 2048);
  assert.notEqual(first.stdout, second.stdout);
});

test('the three client configurations connect', async (t) => {
  const sent = [];
  for (const block of blocksOf(page('from-mcp-remote'), 'json')) {
    const server = await scripted(t);
    const filled = block.replace('https://mcp.example/mcp', server.url).replace('${input:token}', 'typed');
    const { mcpServers, servers = mcpServers } = JSON.parse(filled);
    await launch(t, servers.example.args, { env: servers.example.env }).handshake();
    sent.push(server.log[0].headers.authorization);
  }
  assert.deepEqual(sent, [undefined, 'Bearer your-token', 'Bearer typed']);
});
