// `mcp-gangway/node`: the command's own store and browser, for programs on Node, Bun or Deno.
export { type BrowserOptions, systemBrowser } from './browser.ts';
export { type FileStore, fileStore, type FileStoreOptions } from './file-store.ts';
