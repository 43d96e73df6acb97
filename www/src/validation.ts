import { type Schema, validate } from '@cfworker/json-schema';
import { rounded } from './json.ts';

/** Their errors only say that something within them has one. */
const APPLICATORS = new Set(['$ref', 'allOf', 'properties', 'patternProperties', 'items', 'prefixItems']);

/** The ways in which a value breaks a schema. Throws if the schema is of no use. */
export function violations(value: unknown, schema: unknown): { path: string; reason: string }[] {
  const { errors } = validate(rounded(value), rounded(schema) as Schema, { shortCircuit: false });
  const telling = errors.filter(({ keyword }) => !APPLICATORS.has(keyword));
  return (telling.length > 0 ? telling : errors).map(({ instanceLocation, error }) => ({
    path: instanceLocation.slice(1),
    reason: error,
  }));
}
