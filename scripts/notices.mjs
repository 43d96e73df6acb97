// Collects the licences of what is compiled or bundled into the package.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { at, capture } from './tools.mjs';

function crates(target) {
  const tree = capture('cargo', [
    'tree',
    '--locked',
    '--package=gateway-module',
    '--target',
    target,
    '--edges=normal,no-proc-macro',
    '--prefix=none',
  ]);
  const { packages } = JSON.parse(
    capture('cargo', ['metadata', '--locked', '--format-version=1', '--filter-platform', target]),
  );
  const linked = packages.filter(({ name, version, source }) => source && tree.includes(`\n${name} v${version}`));
  return linked.map(({ name, license, manifest_path: path }) => ({ name, license, folder: dirname(path) }));
}

function modules(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  return [...folders].map((folder) => ({
    ...JSON.parse(readFileSync(at(folder, 'package.json'), 'utf8')),
    folder: at(folder),
  }));
}

export function writeNotices(inputs, target) {
  const byText = new Map();
  for (const { name, license, folder } of [...crates(target), ...modules(inputs)]) {
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|copying)/i.test(file));
    const file = files.find((each) => /mit/i.test(each)) ?? files[0];
    const text = file ? readFileSync(join(folder, file), 'utf8').trim() : license;
    // Most differ only in their copyright lines, so each body is printed once.
    const isCopyright = (line) => /^\W*copyright (\(c\)|©|\d)/i.test(line);
    const lines = text.split(/\r?\n/);
    const body = lines
      .filter((line) => !isCopyright(line))
      .join(' ')
      .replace(/\s+/g, ' ')
      .trim();
    byText.set(body, [...(byText.get(body) ?? []), [name, ...lines.filter(isCopyright)].join('  ')]);
  }
  const sections = [...byText].map(([body, users]) => `${users.join('\n')}\n\n${body}\n`);
  writeFileSync(at('pkg', 'THIRD-PARTY-NOTICES.txt'), sections.join('\n----\n\n'));
}
