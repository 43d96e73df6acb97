// Ways to read values that a server wrote, which may be of any type. A number may be a `JSON.rawJSON`.

export type JsonObject = Record<string, unknown>;

/** The same value with plain numbers, for libraries that know no others. */
export const rounded = (value: unknown): unknown => JSON.parse(JSON.stringify(value));

export const indented = (value: unknown) => JSON.stringify(value, null, 2) ?? '';

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);

export const asObject = (value: unknown): JsonObject => (isObject(value) ? value : {});
export const asArray = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const asText = (value: unknown) => (typeof value === 'string' ? value : undefined);

export function asNumber(value: unknown): number | undefined {
  if (JSON.isRawJSON(value)) return Number(value.rawJSON);
  return typeof value === 'number' ? value : undefined;
}
