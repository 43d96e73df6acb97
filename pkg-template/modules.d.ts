declare module '*.wasm' {
  const module: WebAssembly.Module;
  export default module;
}

// The package's index would load its `fetch`, WebSocket and cache as well.
declare module 'undici/lib/dispatcher/agent.js' {
  export { Agent as default } from 'undici';
}
declare module 'undici/lib/core/connect.js' {
  export { buildConnector as default } from 'undici';
}
