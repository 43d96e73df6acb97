// The package as users get it.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { at, scratch } from './basics.mjs';

const HEAVY = ['.git', 'node_modules', 'target'];

export const npm = (cwd, ...args) =>
  execFileSync('npm', [...args, '--no-audit', '--no-fund', '--loglevel=error'], { cwd, encoding: 'utf8' });

/** Packs a copy of the checkout. npm 10 runs `prepare` whatever it is told, so the copy's build does nothing. */
export function pack(t) {
  const [copy, destination] = [scratch(t), scratch(t)];
  cpSync(at(), copy, { recursive: true, filter: (path) => path === at() || !HEAVY.includes(basename(path)) });
  writeFileSync(join(copy, 'scripts', 'build.mjs'), '');
  npm(copy, 'pack', '--ignore-scripts', '--pack-destination', destination);
  return join(destination, readdirSync(destination)[0]);
}

export function emptyProject(t) {
  const project = scratch(t);
  writeFileSync(join(project, 'package.json'), '{ "private": true, "type": "module" }\n');
  return project;
}

/** A project with the tarball unpacked in it. Only the keychain needs the optional dependency, which is left out. */
export function projectWithPackage(t) {
  const project = emptyProject(t);
  const folder = join(project, 'node_modules', 'mcp-gangway');
  mkdirSync(folder, { recursive: true });
  execFileSync('tar', ['-xzf', pack(t), '-C', folder, '--strip-components=1']);
  return project;
}
