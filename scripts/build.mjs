// Builds pkg/: compiles the core to wasm, and bundles each host with it.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { bundle, emitTypes } from './bundle.mjs';
import { mendGlobalInstall } from './global-install.mjs';
import { writeNotices } from './notices.mjs';
import { at, capture, install, run } from './tools.mjs';

const TARGET = 'wasm32-unknown-unknown';
/** For profiling. */
const keepsNames = Boolean(process.env.GANGWAY_KEEP_NAMES);
/** An incremental build is for trying a change, where size does not matter. */
const isDraft = process.env.CARGO_PROFILE_RELEASE_INCREMENTAL === 'true';
/** The crates in `modules/`. */
const MODULES = ['gangway', 'gateway'];
const generated = at('pkg-template', 'generated');

/** Returns the folder of the compiled modules. */
function compile() {
  if (!existsSync(capture('rustc', ['--print', 'target-libdir', '--target', TARGET]).trim()))
    run('rustup', ['target', 'add', TARGET]);
  // Panic messages would otherwise name the home folder of whoever built the module.
  const remap = JSON.stringify([`--remap-path-prefix=${process.env.CARGO_HOME ?? join(homedir(), '.cargo')}=`]);
  run('cargo', ['build', '--locked', '--release', '--target', TARGET, `--config=target.${TARGET}.rustflags=${remap}`]);
  const { target_directory: folder } = JSON.parse(capture('cargo', ['metadata', '--no-deps', '--format-version=1']));
  return join(folder, TARGET, 'release');
}

/** Writes a module's bindings, and resolves to the file to publish. */
async function pack(name, compiled) {
  const bound = join(generated, `${name}_bg.wasm`);
  const packed = join(generated, `${name}.${keepsNames ? 'named' : 'packed'}.wasm`);
  if (!isDraft && existsSync(packed) && statSync(packed).mtimeMs > statSync(compiled).mtimeMs) return packed;
  rmSync(packed, { force: true });
  run('cargo', ['run', '--quiet', '--locked', '--package', 'xtask', '--', compiled, generated, name]);
  if (isDraft) return bound;
  // Like functions compress better side by side. Higher levels take three times as long, and compress worse.
  const passes = ['-O1', '--reorder-functions-by-name', keepsNames ? '-g' : '--strip-debug'];
  const optimizer = at('node_modules', 'binaryen', 'bin', 'wasm-opt');
  await promisify(execFile)(process.execPath, [optimizer, bound, ...passes, '--output', packed]);
  return packed;
}

/** Copies the types that tsify derives from Rust's into a file apart from the bindings, so that they can be published. */
function writeTwins() {
  const declarations = readFileSync(join(generated, 'gateway.d.ts'), 'utf8');
  const [twins] = declarations.split(/^(?:\/\*\*\n(?: \*.*\n)*)?export class /m);
  writeFileSync(join(generated, 'twins.ts'), twins);
}

install('.', ['--ignore-scripts']);
const folder = compile();
const modules = await Promise.all(
  MODULES.map(async (name) => [name, await pack(name, join(folder, `${name}_module.wasm`))]),
);
writeTwins();
rmSync(at('pkg'), { recursive: true, force: true });
mkdirSync(at('pkg'));
for (const [name, file] of modules) cpSync(file, at('pkg', `${name}.wasm`));
writeNotices(await bundle({ keepsNames }), TARGET);
emitTypes();
mendGlobalInstall();
