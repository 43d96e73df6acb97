// The move out of Windows' AppData. `storage.test.mjs` has the command make it.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gatheredFromAppData } from '../../pkg-template/system/state-folder.ts';
import { scratch } from '../support/basics.mjs';

function scene(t) {
  const home = scratch(t);
  const appData = join(home, 'AppData', 'Local');
  const open = join(appData, 'mcp-gangway');
  const hidden = join(appData, 'Packages', 'Claude_1', 'LocalCache', 'Local', 'mcp-gangway');
  for (const [folder, name, text, seconds] of [
    [open, 'a.json', 'terminal', 1],
    [open, 'both.json', 'older', 1],
    [hidden, 'both.json', 'newer', 2],
    [hidden, 'b.json', 'desktop', 1],
  ]) {
    mkdirSync(join(folder, 'a.lock'), { recursive: true });
    writeFileSync(join(folder, name), text);
    utimesSync(join(folder, name), seconds, seconds);
  }
  return { home, appData, open, hidden };
}

test('sign-ins from a terminal and from a packaged client are moved together, and none is lost', (t) => {
  const { home, appData, open, hidden } = scene(t);
  const folder = join(home, '.mcp-gangway');
  assert.equal(gatheredFromAppData(folder, appData), folder);
  assert.deepEqual(
    Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')])),
    { 'a.json': 'terminal', 'b.json': 'desktop', 'both.json': 'newer', 'both.json.1000.aside': 'older' },
  );
  assert.deepEqual([existsSync(open), existsSync(hidden)], [false, false]);
});

test('the old folder stays in use while the new one cannot be made', (t) => {
  const { home, appData, open } = scene(t);
  assert.equal(gatheredFromAppData(join(home, 'absent', '.mcp-gangway'), appData), open);
  assert.equal(readFileSync(join(open, 'a.json'), 'utf8'), 'terminal');
});
