// Mends `npm install --global git+…` (https://github.com/npm/cli/issues/4148).
//
// To prepare its temporary clone, npm runs a second npm, which inherits --global. That one moves the
// package's new folder aside and links the clone in its place. The clone is then deleted, and npm
// reports success for a link to nothing.
import { existsSync, readdirSync, realpathSync, renameSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { capture, root } from './tools.mjs';

const NAME = 'mcp-gangway';

/** Puts the folder back, if this is such a clone. */
export function mendGlobalInstall() {
  const { _PACOTE_NO_PREPARE_: isInClone, npm_config_global: isGlobal } = process.env;
  if (!isInClone || isGlobal !== 'true') return;
  const modules = capture('npm', ['root', '--global']).trim();
  const link = join(modules, NAME);
  if (!existsSync(link) || realpathSync(link) !== realpathSync(root)) return;
  const movedAside = readdirSync(modules).find((name) => name.startsWith(`.${NAME}-`));
  if (!movedAside) throw new Error('npm would install a broken link. Add --install-links to the command.');
  unlinkSync(link);
  renameSync(join(modules, movedAside), link);
}
