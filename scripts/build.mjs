// Builds pkg/: compiles the core to wasm, and bundles each host with it.
import { cpSync, existsSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { bundle, emitTypes } from './bundle.mjs';
import { mendGlobalInstall } from './global-install.mjs';
import { writeNotices } from './notices.mjs';
import { at, capture, install, run } from './tools.mjs';

const TARGET = 'wasm32-unknown-unknown';
/** For profiling. */
const keepsNames = Boolean(process.env.GANGWAY_KEEP_NAMES);
const generated = at('pkg-template', 'generated');

function compileCore() {
  if (!existsSync(capture('rustc', ['--print', 'target-libdir', '--target', TARGET]).trim()))
    run('rustup', ['target', 'add', TARGET]);
  // Panic messages would otherwise name the home folder of whoever built the module.
  const remap = JSON.stringify([`--remap-path-prefix=${process.env.CARGO_HOME ?? join(homedir(), '.cargo')}=`]);
  run('cargo', ['build', '--locked', '--release', '--target', TARGET, `--config=target.${TARGET}.rustflags=${remap}`]);
  const { target_directory: folder } = JSON.parse(capture('cargo', ['metadata', '--no-deps', '--format-version=1']));
  const compiled = join(folder, TARGET, 'release', 'mcp_gangway.wasm');
  const packed = join(generated, keepsNames ? 'named.wasm' : 'packed.wasm');
  if (existsSync(packed) && statSync(packed).mtimeMs > statSync(compiled).mtimeMs) return packed;
  run('cargo', ['run', '--locked', '--package', 'xtask', '--', compiled, generated]);
  // Like functions compress better side by side. Higher levels take three times as long, and compress worse.
  const passes = ['-O1', '--reorder-functions-by-name', keepsNames ? '-g' : '--strip-debug'];
  const optimizer = at('node_modules', 'binaryen', 'bin', 'wasm-opt');
  run(process.execPath, [optimizer, join(generated, 'gangway_bg.wasm'), ...passes, '--output', packed]);
  return packed;
}

install('.', ['--ignore-scripts']);
const module = compileCore();
rmSync(at('pkg'), { recursive: true, force: true });
mkdirSync(at('pkg'));
cpSync(module, at('pkg', 'gangway.wasm'));
writeNotices(await bundle({ keepsNames }), TARGET);
emitTypes();
mendGlobalInstall();
