// The tests of the flags and of stdio once more, with the command on the oldest Node that it supports.
import { NODE_20 } from '../support/basics.mjs';
import { COMMAND } from '../support/command.mjs';

COMMAND[0] = NODE_20;
for (const name of ['connection-flags', 'headers', 'mistakes', 'stdio', 'tls-and-proxy'])
  await import(`./${name}.test.mjs`);
