import { blocksOf, page } from '../support/manual.mjs';

export const MANUAL = page('embedding');

const headingAbove = (code) =>
  MANUAL.slice(0, MANUAL.indexOf(code))
    .match(/(?<=^#+ ).*/gm)
    .at(-1);

/** The code blocks whose opening fence says exactly `label`, each with the heading above it. */
export function snippets(label) {
  const blocks = blocksOf(MANUAL, label);
  if (blocks.length === 0) throw new Error(`The manual has no "${label}" block`);
  return blocks.map((code) => ({ code, heading: headingAbove(code) }));
}
