import { readFileSync } from 'node:fs';
import { at } from '../support/basics.mjs';

export const MANUAL = readFileSync(at('docs', 'embedding.md'), 'utf8');

/** The code blocks whose opening fence says exactly `label`, each with the heading above it. */
export function snippets(label) {
  const blocks = [...MANUAL.matchAll(new RegExp(`^\`\`\`${label}\n([^]*?)^\`\`\``, 'gm'))];
  if (blocks.length === 0) throw new Error(`The manual has no "${label}" block`);
  const headingAbove = (index) =>
    MANUAL.slice(0, index)
      .match(/(?<=^#+ ).*/gm)
      .at(-1);
  return blocks.map(({ 1: code, index }) => ({ code, heading: headingAbove(index) }));
}
