// Packages that are no dependency of the tests, such as another system's Node. Each is fetched at its first use.
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { at, capture, run } from '../../scripts/tools.mjs';

/** The folder with the files of exactly that version. */
export function unpacked(name, version) {
  const cache = at('target', 'published');
  const folder = join(cache, `${name.replace('/', '+')}@${version}`);
  if (existsSync(folder)) return folder;
  mkdirSync(cache, { recursive: true });
  const cwd = mkdtempSync(join(cache, 'draft-'));
  const tarball = capture('npm', ['pack', '--silent', '--prefer-offline', `${name}@${version}`], { cwd }).trim();
  run('tar', ['-xzf', tarball], { cwd });
  renameSync(join(cwd, 'package'), folder);
  rmSync(cwd, { recursive: true });
  return folder;
}
