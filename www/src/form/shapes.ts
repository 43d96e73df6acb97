// From a JSON Schema to the ways in which a form can take a value for it.
import { type Schema, Validator } from '@cfworker/json-schema';
import { parseExact } from '../exact-json.ts';
import { asArray, asObject, asText, isObject, type JsonObject } from '../json.ts';

export interface Choice {
  /** The value, as JSON. */
  json: string;
  label: string;
}

export interface Variant {
  kind: 'text' | 'number' | 'boolean' | 'choice' | 'choices' | 'lines' | 'list' | 'map' | 'object' | 'json';
  /** Unique within its shape. */
  label: string;
  /** Without references and unions. A server wrote it, so any member may be of any type. */
  schema: JsonObject;
  choices: Choice[];
  /** The shape of a property or an item. It is worked out on demand, as a schema may contain itself. */
  member(key: string | number): Shape;
}

export interface Shape {
  /** Never empty. */
  variants: Variant[];
  isNullable: boolean;
  /** The place's own title. That of a type which it refers to would read the same on all of that type's fields. */
  title: string | undefined;
  description: string | undefined;
  default: unknown;
}

interface Context {
  resolve(reference: string, from: JsonObject): unknown;
  offersJson: boolean;
}

/** Unions within `allOf` multiply. Past this, the rest are left to JSON. */
const MOST_BRANCHES = 1000;

function merged(base: JsonObject, top: JsonObject): JsonObject {
  const schema = { ...base, ...top };
  if (isObject(base.properties) && isObject(top.properties)) {
    const [first, second] = [base.properties, top.properties];
    const shared = Object.keys(second).filter((name) => Object.hasOwn(first, name));
    const both = shared.map((name) => [name, { allOf: [first[name], second[name]] }]);
    schema.properties = { ...first, ...second, ...Object.fromEntries(both) };
  }
  if (base.required && top.required) schema.required = [...asArray(base.required), ...asArray(top.required)];
  return schema;
}

/** The alternatives of a schema, each with its references followed and its `allOf` merged. */
function branchesOf(schema: unknown, context: Context, within: unknown[] = []): JsonObject[] {
  if (!isObject(schema) || within.includes(schema)) return [{}];
  const inner = (part: unknown) => branchesOf(part, context, [...within, schema]);
  const { $ref, allOf, anyOf, oneOf, ...own } = schema;
  const factors = asArray(allOf).map(inner);
  if (typeof $ref === 'string') {
    // FastMCP drops the titles of models, whose names then stand only in their references.
    const named = (branch: JsonObject) =>
      branch.properties ? { ...branch, title: branch.title ?? $ref.split('/').at(-1) } : branch;
    factors.push(inner(context.resolve($ref, schema)).map(named));
  }
  const union = asArray(oneOf ?? anyOf).flatMap(inner);
  // Such as a union that only says which properties are required.
  const onlyConstrains = (own.type || own.properties) && union.every((it) => !it.properties && !isTyped(it));
  if (union.length > 0 && !onlyConstrains) factors.push(union);
  let branches: JsonObject[] = [{}];
  for (const factor of factors) {
    branches = branches.flatMap((branch) => factor.map((part) => merged(branch, part))).slice(0, MOST_BRANCHES);
  }
  // An alternative keeps its own name and type, which are narrower than those around it.
  return branches.map((branch) => ({
    ...merged(branch, own),
    title: branch.title ?? (union.length > 1 ? undefined : own.title),
    type: branch.type ?? own.type,
  }));
}

const isTyped = (schema: JsonObject) => 'const' in schema || !!schema.enum || !!schema.type;

function choiceOf(value: unknown, title?: unknown): Choice {
  const json = JSON.stringify(value);
  return { json, label: asText(title) || asText(value) || json };
}

function choicesOf(schema: JsonObject): Choice[] {
  if ('const' in schema) return [choiceOf(schema.const, schema.title)];
  return asArray(schema.enum).map((value, index) => choiceOf(value, asArray(schema.enumNames)[index]));
}

/** Choices that would read alike, such as 1 and "1", or like a menu's own entries, show their JSON. */
function toldApart(choices: Choice[]): Choice[] {
  const lookOf = (label: string) => label.trim().replaceAll(/\s+/g, ' ');
  const alike = Map.groupBy(['null', 'Left out', '', ...choices.map(({ label }) => label)], lookOf);
  return choices.map(({ json, label }) => {
    if (alike.get(lookOf(label))!.length === 1 || label === json) return { json, label };
    return { json, label: JSON.stringify(label) === json ? json : `${label} (${json})` };
  });
}

function typesOf({ type, properties, items, prefixItems }: JsonObject): unknown[] {
  if (type) return [type].flat();
  return [properties ? 'object' : (items || prefixItems) && 'array'];
}

function memberSchema(schema: JsonObject, key: string | number): unknown {
  if (typeof key === 'string') {
    const properties = asObject(schema.properties);
    return Object.hasOwn(properties, key) ? properties[key] : schema.additionalProperties;
  }
  return tupleOf(schema)[key] ?? (Array.isArray(schema.items) ? schema.additionalItems : schema.items);
}

/** The schemas of the first items, where each has its own. */
export const tupleOf = ({ prefixItems, items }: JsonObject) => asArray(prefixItems ?? items);

function variantOf(kind: Variant['kind'], label: string, schema: JsonObject, context: Context, choices: Choice[] = []) {
  const member = (key: string | number) => shapeIn(memberSchema(schema, key), context);
  return { kind, label, schema, choices: toldApart(choices), member } satisfies Variant;
}

function arrayVariants(schema: JsonObject, context: Context): Variant[] {
  const list = variantOf('list', 'list', schema, context);
  if (tupleOf(schema).length > 0) return [list];
  const items = branchesOf(schema.items, context);
  if (items.every((item) => choicesOf(item).length > 0)) {
    return [variantOf('choices', 'choices', schema, context, items.flatMap(choicesOf))];
  }
  return items.every(({ type }) => type === 'string') ? [variantOf('lines', 'lines', schema, context), list] : [list];
}

/** A model in a union goes by its name, or by the constant that tells it from the others. */
function objectLabel({ title, properties }: JsonObject): string {
  const tag = Object.values(asObject(properties)).map((property) => asText(asObject(property).const));
  return asText(title) ?? tag.find(Boolean) ?? 'object';
}

function variantsOf(type: unknown, schema: JsonObject, context: Context): Variant[] {
  switch (type) {
    case 'null':
      return [];
    case 'string':
      return [variantOf('text', 'text', schema, context)];
    case 'number':
    case 'integer':
      return [variantOf('number', type, { ...schema, type }, context)];
    case 'boolean':
      return [variantOf('boolean', type, schema, context, [choiceOf(true), choiceOf(false)])];
    case 'array':
      return arrayVariants(schema, context);
    case 'object':
      return Object.keys(asObject(schema.properties)).length > 0 || schema.additionalProperties === false
        ? [variantOf('object', objectLabel(schema), schema, context)]
        : [variantOf('map', 'entries', schema, context)];
    default:
      return [];
  }
}

function shapeIn(schema: unknown, context: Context): Shape {
  const branches = branchesOf(schema, context);
  const choices = branches.flatMap(choicesOf);
  const open = branches.filter((branch) => choicesOf(branch).length === 0);
  const offered = choices.filter(({ json }) => json !== 'null');
  // The title of a lone constant names its field, not its value.
  if (choices.length === 1 && offered[0]) offered[0] = choiceOf(parseExact(offered[0].json));
  const variants: Variant[] = [
    ...(offered.length > 0 ? [variantOf('choice', 'choice', {}, context, offered)] : []),
    ...open.flatMap((branch) => typesOf(branch).flatMap((type) => variantsOf(type, branch, context))),
  ];
  if (variants.length === 0 || context.offersJson) variants.push(variantOf('json', 'JSON', {}, context));
  const labels = new Set(['left out', 'null']);
  for (const [index, variant] of variants.entries()) {
    if (labels.has(variant.label)) variant.label += ` ${index + 1}`;
    labels.add(variant.label);
  }
  const { title, description, nullable } = asObject(schema);
  return {
    variants,
    isNullable: nullable === true || offered.length < choices.length || open.flatMap(typesOf).includes('null'),
    title: asText(title),
    description: asText(description) ?? asText(branches[0]?.description),
    default: branches[0]?.default,
  };
}

/** With `offersJson`, any value may also be written as JSON, which is not checked. */
export function shapeOf(schema: unknown, offersJson: boolean): Shape {
  let index: Validator | undefined;
  function resolve(reference: string, from: JsonObject): unknown {
    try {
      return (index ??= new Validator(schema as Schema)).resolve(reference, from as Schema);
    } catch {
      // What a broken reference stands for is taken as JSON.
      return undefined;
    }
  }
  return shapeIn(schema, { resolve, offersJson });
}
