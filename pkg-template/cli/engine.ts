// Tunes V8, which only the command may do: the process is its own.
import { load } from '../system/builtin.ts';

const TIERING = ['wasm-dynamic-tiering', 'wasm-tier-up', 'wasm-lazy-compilation'];
/** The newest V8 that is known to have these flags. Another might complain of them. */
const NEWEST_V8 = 15;

/**
 * Keeps the next wasm module, undici's HTTP parser, from V8's optimizer. That would start on it at the
 * first response, and spend 65 ms and 20 MiB on one giant function that runs no faster for it.
 */
export function spareParserFromOptimizer(): void {
  if ('Deno' in globalThis || 'Bun' in globalThis || Number.parseInt(process.versions.v8) > NEWEST_V8) return;
  const { Module } = WebAssembly;
  WebAssembly.Module = new Proxy(Module, {
    construct(_, [bytes]: [BufferSource]) {
      const { setFlagsFromString } = load('node:v8');
      WebAssembly.Module = Module;
      setFlagsFromString(TIERING.map((flag) => `--no-${flag}`).join(' '));
      try {
        return new Module(bytes);
      } finally {
        setFlagsFromString(TIERING.map((flag) => `--${flag}`).join(' '));
      }
    },
  });
}
