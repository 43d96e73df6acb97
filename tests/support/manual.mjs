// The pages under docs/, for tests that hold them to the product.
import { readFileSync } from 'node:fs';
import { at } from './basics.mjs';

export const page = (name) => readFileSync(at('docs', `${name}.md`), 'utf8');

export const blocksOf = (text, language) =>
  [...text.matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\`$`, 'gm'))].map(([, code]) => code);
