/**
 * Loads a built-in at its first use. Importing one evaluates all of its lazy exports, which
 * for `node:http` alone costs more than the rest of our start.
 */
export const load: typeof process.getBuiltinModule = process.getBuiltinModule;
