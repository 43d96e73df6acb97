// Writes the page to www/dist, for any static host. Build the package first.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { at, install } from '../scripts/tools.mjs';
import { bundlePage } from './server/bundle.mjs';

install('www');
const files = await bundlePage([]);
rmSync(at('www', 'dist'), { recursive: true, force: true });
mkdirSync(at('www', 'dist'));
for (const [name, contents] of files) writeFileSync(at('www', 'dist', name), contents);
console.log(`The page is in ${at('www', 'dist')}`);
