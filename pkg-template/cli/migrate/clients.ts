// Where MCP clients keep their configuration.
import { homedir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { pathsIn } from '../../system/state-folder.ts';

export interface Location {
  path: string;
  /** Whether it is a project's file, which people on other machines may use too. */
  isShared: boolean;
}

const PROJECT_FILES = [
  '.mcp.json',
  '.cursor/mcp.json',
  '.vscode/mcp.json',
  '.devin/mcp_config.json',
  '.gemini/settings.json',
  '.zed/settings.json',
  '.codex/config.toml',
];

function usersFiles(): string[] {
  const { APPDATA, LOCALAPPDATA, XDG_CONFIG_HOME, CLAUDE_CONFIG_DIR, CODEX_HOME } = process.env;
  const home = homedir();
  const isWindows = process.platform === 'win32';
  const dotConfig = isWindows ? APPDATA || join(home, 'AppData', 'Roaming') : XDG_CONFIG_HOME || join(home, '.config');
  const settings = process.platform === 'darwin' ? join(home, 'Library', 'Application Support') : dotConfig;
  const packages = isWindows ? pathsIn(join(LOCALAPPDATA || join(home, 'AppData', 'Local'), 'Packages')) : [];
  // A packaged Claude Desktop reads its private copy of AppData first.
  const privateSettings = packages
    .filter((folder) => basename(folder).startsWith('Claude_'))
    .map((folder) => join(folder, 'LocalCache', 'Roaming'));
  const editors = ['Code', 'Code - Insiders'].map((name) => join(settings, name, 'User'));
  const profiles = editors.flatMap((folder) => [folder, ...pathsIn(join(folder, 'profiles'))]);
  return [
    ...[...privateSettings, settings].map((folder) => join(folder, 'Claude', 'claude_desktop_config.json')),
    join(CLAUDE_CONFIG_DIR || home, '.claude.json'),
    join(home, '.cursor', 'mcp.json'),
    ...profiles.map((folder) => join(folder, 'mcp.json')),
    join(home, '.codeium', 'windsurf', 'mcp_config.json'),
    join(dotConfig, 'devin', 'mcp_config.json'),
    join(home, '.gemini', 'settings.json'),
    join(dotConfig, isWindows ? 'Zed' : 'zed', 'settings.json'),
    join(CODEX_HOME || join(home, '.codex'), 'config.toml'),
  ];
}

/** Most of these will not exist. */
export const knownLocations = (): Location[] => [
  ...usersFiles().map((path) => ({ path, isShared: false })),
  ...PROJECT_FILES.map((path) => ({ path: resolve(path), isShared: true })),
];
