// The types of `mcp-gangway/gangway.wasm`, which is exported so that a bundler can copy it.

/** Its URL, or the compiled module, as the bundler sees fit. */
declare const file: string | WebAssembly.Module;
export default file;
