// Holds the core to the order of `src/lib.rs`, with no circle among the parts of a module and no flag in its words.
import { readdirSync, readFileSync } from 'node:fs';
import { sep } from 'node:path';
import { at } from './tools.mjs';

const read = (path) => readFileSync(at('src', path), 'utf8').replaceAll('\r\n', '\n');
const withoutTests = (text) => text.split('\n#[cfg(test)]')[0].replaceAll(/^\s*\/\/.*/gm, '');
const all = (text, pattern) => [...text.matchAll(pattern)].map(([, found]) => found);

/** Each path that a `use` tree or a plain path stands for. */
function unfolded(tree) {
  const [, before, inner, after] = /^(.*?)\b([\w:]+::\{[^{}]*\})(.*)$/s.exec(tree) ?? [];
  if (!inner) return tree.split(',').map((path) => path.trim().split(' ')[0].split('::'));
  const [stem, leaves] = inner.slice(0, -1).split('{');
  const paths = leaves.split(',').flatMap((leaf) => (leaf.trim() ? stem + leaf.trim() : []));
  return unfolded(before + paths.join(',') + after);
}

const files = readdirSync(at('src'), { recursive: true })
  .filter((path) => path.endsWith('.rs') && path !== 'lib.rs')
  .map((path) => ({ path, text: withoutTests(read(path)), module: path.replace(/([\\/]mod)?\.rs$/, '').split(sep) }));

/** From the crate's root. */
function importsOf({ text, module }) {
  const trees = [
    ...all(text, /\buse ((?:crate|super)::[^;]+);/g),
    ...all(text, /(?<!use )\b((?:crate|super)(?:::\w+)+)/g),
  ];
  return trees.flatMap(unfolded).map((path) => {
    const ups = path.filter((part) => part === 'super').length;
    return path[0] === 'crate' ? path.slice(1) : [...module.slice(0, -ups), ...path.slice(ups)];
  });
}

/** The part of `parent` that a name stands for, whether as a module or as something re-exported from one. */
function partOf(parent, name) {
  const { text } = files.find(({ module }) => module.join() === parent.join()) ?? { text: '' };
  const parts = all(text, /\bmod (\w+);/g);
  const used = all(text, /\buse ([^;]+);/g).flatMap(unfolded);
  return parts.includes(name) ? name : used.find((path) => parts.includes(path[0]) && path.at(-1) === name)?.[0];
}

const groups = read('lib.rs')
  .split('\n\n')
  .map((group) => all(group, /^pub mod (\w+);/gm));
const rankOf = (name) => groups.findIndex((group) => group.includes(name));
const [faults, needs] = [[], new Map()];

for (const file of files) {
  const { path, text, module } = file;
  for (const imported of importsOf(file)) {
    if (imported[0] !== module[0] && rankOf(imported[0]) >= rankOf(module[0]))
      faults.push(`src/${path} imports ${imported[0]}, which is not above ${module[0]} in src/lib.rs`);
    // A folder further down holds one type whose methods are spread over files.
    const sibling = module.length > 1 && imported[0] === module[0] && partOf([module[0]], imported[1]);
    const [from, to] = [module[1], sibling].map((part) => `${module[0]}::${part}`);
    if (sibling && from !== to) needs.set(from, new Set(needs.get(from)).add(to));
  }
  const flag = module[0] !== 'commands' && /"[^"\n]*(?<![\w-])(--[a-z][\w-]+)/.exec(text)?.[1];
  if (flag) faults.push(`src/${path} names the flag ${flag}. Name the option in advice, as in {maxMessageSize}`);
}

const visited = new Set();
function visit(part, trail) {
  if (trail.includes(part)) return faults.push(`A circle: ${[...trail.slice(trail.indexOf(part)), part].join(' → ')}`);
  if (!visited.has(part)) needs.get(part)?.forEach((next) => visit(next, [...trail, part]));
  return visited.add(part);
}
for (const part of needs.keys()) visit(part, []);

for (const fault of new Set(faults)) console.error(fault);
process.exit(faults.length > 0 ? 1 : 0);
