// `mcp-gangway/node`: the command's own store, browser and server, for programs on Node, Bun or Deno.
export { type BrowserOptions, systemBrowser } from './browser.ts';
export { type FileStore, fileStore, type FileStoreOptions } from './file-store.ts';
export type * from './server-types.ts';
export { startServer } from './start-server.ts';
