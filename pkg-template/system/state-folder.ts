// Where sign-ins and the log are kept.
import { homedir } from 'node:os';
import { join } from 'node:path';
import { load } from './builtin.ts';
import { attempt } from './lock.ts';

const NAME = 'mcp-gangway';

export function stateFolder(): string {
  const { MCP_GANGWAY_CONFIG_DIR, MCP_REMOTE_CONFIG_DIR, LOCALAPPDATA, XDG_STATE_HOME } = process.env;
  if (MCP_GANGWAY_CONFIG_DIR) return MCP_GANGWAY_CONFIG_DIR;
  if (MCP_REMOTE_CONFIG_DIR) return join(MCP_REMOTE_CONFIG_DIR, NAME);
  // Not under AppData: what the children of a packaged (MSIX) client create there is hidden from other programs.
  if (process.platform === 'win32')
    return gatheredFromAppData(join(homedir(), `.${NAME}`), LOCALAPPDATA || join(homedir(), 'AppData', 'Local'));
  if (process.platform === 'darwin') return join(homedir(), 'Library', 'Application Support', NAME);
  return join(XDG_STATE_HOME || join(homedir(), '.local', 'state'), NAME);
}

/** The paths in a folder, or none if it cannot be read. */
export function pathsIn(folder: string): string[] {
  let names: string[] = [];
  attempt(() => (names = load('node:fs').readdirSync(folder)));
  return names.map((name) => join(folder, name));
}

/**
 * Moves to `folder` what version 0.1 kept in the local AppData, and in each package's private copy of that.
 * Returns the folder to use, which is the old one for as long as the move fails.
 */
export function gatheredFromAppData(folder: string, localAppData: string): string {
  const fs = load('node:fs');
  if (fs.existsSync(folder)) return folder;
  const privateCopies = pathsIn(join(localAppData, 'Packages')).map((each) => join(each, 'LocalCache', 'Local', NAME));
  const sources = [join(localAppData, NAME), ...privateCopies].filter((source) => fs.existsSync(source));
  if (sources.length === 0) return folder;

  // The folder appears whole or not at all, because a client starts all of its bridges at once.
  const draft = `${folder}.${crypto.randomUUID()}.tmp`;
  const hasMoved = attempt(() => {
    fs.mkdirSync(draft, { mode: 0o700 });
    copyNewest(sources, draft);
    fs.renameSync(draft, folder);
  });
  // A second copy of a rotating refresh token would get the grant revoked.
  for (const leftover of hasMoved ? sources : [draft]) attempt(() => fs.rmSync(leftover, { recursive: true }));
  return fs.existsSync(folder) ? folder : join(localAppData, NAME);
}

/** Of two files with one name, the older is set aside. */
function copyNewest(sources: string[], target: string): void {
  const fs = load('node:fs');
  const files = sources
    .flatMap((source) => fs.readdirSync(source).map((name) => ({ name, path: join(source, name) })))
    .map((file) => ({ ...file, stats: fs.statSync(file.path) }))
    .filter(({ stats }) => stats.isFile())
    .toSorted((one, other) => other.stats.mtimeMs - one.stats.mtimeMs);
  for (const { name, path, stats } of files) {
    const isOlder = fs.existsSync(join(target, name));
    fs.copyFileSync(path, join(target, isOlder ? `${name}.${Math.floor(stats.mtimeMs)}.aside` : name));
  }
}
