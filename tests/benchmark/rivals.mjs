// Rivals that are large, so that only the sections which need them install them.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from '../../scripts/tools.mjs';
import { at } from '../support/basics.mjs';

const RIVALS = { '@modelcontextprotocol/inspector': '2.19.0', mcporter: '0.12.3' };
const FOLDER = at('target', 'rivals');

function install() {
  const [manifest, stamp] = [JSON.stringify({ private: true, dependencies: RIVALS }), join(FOLDER, 'installed')];
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === manifest) return;
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(join(FOLDER, 'package.json'), manifest);
  const words = ['install', '--ignore-scripts', '--no-audit', '--no-fund', '--prefix=.'];
  run('npm', words, { cwd: FOLDER, stdio: ['ignore', 2, 2] });
  writeFileSync(stamp, manifest);
}

/** The words that start one of their commands. */
export function rival(name) {
  install();
  return [process.execPath, join(FOLDER, 'node_modules', '.bin', name)];
}
