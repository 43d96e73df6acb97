// The package as users get it.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { at, scratch } from './basics.mjs';

export const npm = (cwd, ...args) =>
  execFileSync('npm', [...args, '--no-audit', '--no-fund', '--loglevel=error'], { cwd, encoding: 'utf8' });

/** What a fresh clone would hold if the working tree were committed. */
export function copyOfCheckout(t) {
  const copy = scratch(t);
  const listing = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: at() });
  for (const path of String(listing).split('\0')) if (path && existsSync(at(path))) cpSync(at(path), join(copy, path));
  return copy;
}

/** npm 10 runs `prepare` whatever it is told, so this copy's build does nothing. */
export function builtCopy(t) {
  const copy = copyOfCheckout(t);
  cpSync(at('pkg'), join(copy, 'pkg'), { recursive: true });
  writeFileSync(join(copy, 'scripts', 'build.mjs'), '');
  return copy;
}

export function pack(t) {
  const destination = scratch(t);
  npm(builtCopy(t), 'pack', '--ignore-scripts', '--pack-destination', destination);
  return join(destination, readdirSync(destination)[0]);
}

export function emptyProject(t) {
  const project = scratch(t);
  writeFileSync(join(project, 'package.json'), '{ "private": true, "type": "module" }\n');
  return project;
}

/**
 * A project with the tarball unpacked in it, and links to the `others` among the test tools.
 * Only the keychain needs the optional dependency, which is left out.
 */
export function projectWithPackage(t, ...others) {
  const project = emptyProject(t);
  const folder = join(project, 'node_modules', 'mcp-gangway');
  mkdirSync(folder, { recursive: true });
  execFileSync('tar', ['-xzf', pack(t), '-C', folder, '--strip-components=1']);
  for (const name of others) {
    const link = join(project, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(at('tests', 'node_modules', name), link);
  }
  return project;
}
