// Numbers as they are typed, read and checked without rounding.
import { Decimal } from 'decimal.js';
import { parseExact } from '../exact-json.ts';
import { asNumber, type JsonObject } from '../json.ts';

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

/** Dividing by or into a number such as 1e999999999 would freeze the page, so that is left to the server. */
const canDivide = (value: Decimal, by: Decimal) => !by.isZero() && value.e - by.e < 1000;

const LIMITS: [keyword: string, isBroken: (value: Decimal, limit: Decimal) => boolean, words: string][] = [
  ['minimum', (value, limit) => value.lt(limit), 'less than'],
  ['maximum', (value, limit) => value.gt(limit), 'greater than'],
  ['exclusiveMinimum', (value, limit) => value.lte(limit), 'not greater than'],
  ['exclusiveMaximum', (value, limit) => value.gte(limit), 'not less than'],
  ['multipleOf', (value, limit) => canDivide(value, limit) && !value.mod(limit).isZero(), 'not a multiple of'],
];

/** Takes a number as people write it, such as `.5` or `+7`, and keeps every digit. */
export function numberOf(text: string): unknown {
  const [, sign, whole, fraction, exponent = ''] = text.trim().match(/^([+-]?)(\d*)(?:\.(\d*))?(e[+-]?\d+)?$/i) ?? [];
  if (!whole && !fraction) throw new Error('This is not a number.');
  const digits = `${BigInt(whole || 0)}${fraction ? `.${fraction}` : ''}`;
  return parseExact(`${sign === '-' ? '-' : ''}${digits}${exponent}`);
}

/** Throws for a number that the schema forbids. */
export function checkNumber(number: unknown, schema: JsonObject): void {
  const digits = JSON.stringify(number);
  const value = new Decimal(digits);
  if (schema.type === 'integer' && !value.isInteger()) throw new Error(`${digits} is not an integer.`);
  for (const [keyword, isBroken, words] of LIMITS) {
    if (asNumber(schema[keyword]) === undefined) continue;
    const limit = JSON.stringify(schema[keyword]);
    if (isBroken(value, new Decimal(limit))) throw new Error(`${digits} is ${words} ${limit}.`);
  }
}

/** Whether the text, sent as this type, arrives as it was typed. Servers read a `number` into a double. */
export function survivesAs(type: unknown, text: string): boolean {
  if (!JSON_NUMBER.test(text)) return false;
  const value = new Decimal(text);
  return type === 'integer' ? value.isInteger() : value.eq(Number(text));
}
