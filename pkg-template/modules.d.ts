declare module '*.wasm' {
  const module: WebAssembly.Module;
  export default module;
}

// The package keeps its types in another folder than its code.
declare module 'socks/build/common/constants.js' {
  export { ERRORS } from 'socks/typings/common/constants';
}
