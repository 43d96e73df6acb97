// JSON whose numbers keep their digits, and ways to read values that a server wrote, which may be of any type.

export type JsonObject = Record<string, unknown>;

/** A number that JavaScript would write in another way becomes a `JSON.rawJSON`, which `JSON.stringify` restores. */
export const parseExact = (text: string): unknown =>
  JSON.parse(text, (_: string, value: unknown, context?: { source?: string }) =>
    typeof value === 'number' && context?.source && context.source !== String(value)
      ? JSON.rawJSON(context.source)
      : value,
  );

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
