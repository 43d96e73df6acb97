// JSON that `JSON.stringify` writes back as it came: numbers keep their digits, and keys their order.
import { type Node, parseTree } from 'jsonc-parser';
import type { JsonObject } from './json.ts';

type Entry = readonly [key: string, value: unknown];

/** A plain object lists keys such as "2025" first, and in ascending order. */
export function orderedObject(entries: Entry[]): JsonObject {
  const object = Object.fromEntries(entries);
  const keys = entries.map(([key]) => key);
  if (Object.keys(object).every((key, index) => key === keys[index])) return object;
  return new Proxy(object, { ownKeys: () => [...new Set([...keys, ...Reflect.ownKeys(object)])] });
}

export function objectWithUniqueKeys(entries: Entry[]): JsonObject {
  const seen = new Set<string>();
  for (const [key] of entries) {
    if (seen.has(key)) throw new Error(`Two entries have the same key, ${JSON.stringify(key)}.`);
    seen.add(key);
  }
  return orderedObject(entries);
}

function parse(text: string, objectOf: (entries: Entry[]) => JsonObject): unknown {
  function valueAt({ type, value, offset, length, children = [] }: Node): unknown {
    if (type === 'array') return children.map(valueAt);
    if (type === 'object') return objectOf(children.map(({ children: pair }) => [pair![0]!.value, valueAt(pair![1]!)]));
    if (type !== 'number') return value;
    const digits = text.slice(offset, offset + length);
    return digits === String(value) ? value : JSON.rawJSON(digits);
  }
  // Throws for what is not JSON, which `parseTree` would pass over.
  JSON.parse(text);
  return valueAt(parseTree(text)!);
}

/** Of a key that repeats, the last value counts, as it does for clients. */
export const parseExact = (text: string) => parse(text, orderedObject);

/** For what a person typed, none of which may be dropped. */
export const parseEntered = (text: string) => parse(text, objectWithUniqueKeys);
