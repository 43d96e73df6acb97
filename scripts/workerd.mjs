// Bundles a Worker and describes it to workerd, as wrangler would for Cloudflare.
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { at } from './tools.mjs';

const COMPATIBILITY_DATE = '2026-09-01';
const FLAGS = ['enable_request_signal', 'global_fetch_strictly_public'];
const quoted = JSON.stringify;

async function bundle(entry, folder, name) {
  const { build } = await import('esbuild');
  const modules = [`(name = "${name}.js", esModule = embed "${name}.js")`];
  const wasm = {
    name: 'wasm',
    setup: (plugin) =>
      plugin.onResolve({ filter: /\.wasm$/ }, ({ path, resolveDir }) => {
        cpSync(join(resolveDir, path), join(folder, `${name}.wasm`));
        modules[1] = `(name = "${name}.wasm", wasm = embed "${name}.wasm")`;
        return { path: `./${name}.wasm`, external: true };
      }),
  };
  const options = {
    bundle: true,
    format: 'esm',
    conditions: ['workerd', 'worker'],
    external: ['cloudflare:*', 'node:*'],
    alias: { 'mcp-gangway/worker': at('pkg', 'worker.js') },
  };
  await build({ ...options, entryPoints: [entry], outfile: join(folder, `${name}.js`), plugins: [wasm] });
  return modules;
}

async function kvService(folder, name) {
  return `(name = "${name}", worker = (
    modules = [${await bundle(at('scripts', 'workerd-kv.js'), folder, name)}], compatibilityDate = "${COMPATIBILITY_DATE}",
    bindings = [(name = "KEYS", durableObjectNamespace = "Namespace")], durableObjectStorage = (localDisk = "disk"),
    durableObjectNamespaces = [(className = "Namespace", uniqueKey = "${name}", enableSql = true)]))`;
}

/**
 * Writes a configuration into `folder`, and returns the command line that serves it on loopback.
 *
 * Each worker is `{ entry, port, variables, objects, kv }`: `variables` names what it takes from the
 * environment, and `objects` maps bindings to Durable Object classes, which are stored in the folder.
 * So is the KV namespace that `kv` is the binding of.
 */
export async function workerdCommand(folder, workers) {
  mkdirSync(join(folder, 'objects'), { recursive: true });
  const services = [
    '(name = "internet", network = (allow = ["public", "private", "local"], tlsOptions = (trustBrowserCas = true)))',
    `(name = "disk", disk = (path = ${quoted(join(folder, 'objects'))}, writable = true))`,
  ];
  const sockets = [];
  for (const [index, { entry, port, variables = [], objects = {}, kv }] of workers.entries()) {
    const name = `worker${index}`;
    const bindings = [
      ...variables.map((variable) => `(name = ${quoted(variable)}, fromEnvironment = ${quoted(variable)})`),
      ...Object.entries(objects).map(([binding, type]) => `(name = "${binding}", durableObjectNamespace = "${type}")`),
    ];
    if (kv) {
      bindings.push(`(name = "${kv}", kvNamespace = "${name}-kv")`);
      services.push(await kvService(folder, `${name}-kv`));
    }
    const namespaces = Object.values(objects).map(
      (type) => `(className = "${type}", uniqueKey = "${name}-${type}", enableSql = true)`,
    );
    services.push(`(name = "${name}", worker = (
      modules = [${await bundle(entry, folder, name)}], bindings = [${bindings}],
      compatibilityDate = "${COMPATIBILITY_DATE}", compatibilityFlags = ${quoted(FLAGS)},
      durableObjectNamespaces = [${namespaces}], durableObjectStorage = (localDisk = "disk")))`);
    sockets.push(`(name = "${name}", address = "127.0.0.1:${port}", http = (), service = "${name}")`);
  }
  const config = join(folder, 'config.capnp');
  const header = 'using Workerd = import "/workerd/workerd.capnp";';
  writeFileSync(
    config,
    `${header}\nconst config :Workerd.Config = (services = [${services}], sockets = [${sockets}]);\n`,
  );
  return [createRequire(at('tests', 'package.json'))('workerd').default, ['serve', config]];
}
