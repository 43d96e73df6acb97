// From a JSON Schema to the fields of a form, and between what is typed in them and the values that they mean.
import { dequal } from 'dequal';

export type Values = Record<string, unknown>;
/** What each field holds, by its name. Empty text means that the value is left out. */
export type Drafts = ReadonlyMap<string, string>;

export interface Choice {
  /** The value, as JSON. */
  json: string;
  label: string;
}

export interface Field {
  name: string;
  label: string;
  kind: 'text' | 'number' | 'switch' | 'choice' | 'choices' | 'lines' | 'json';
  isRequired: boolean;
  choices: Choice[];
  /** A server wrote this, so any member may be of any type. */
  schema: Values;
}

const asObject = (value: unknown): Values => (typeof value === 'object' && value ? (value as Values) : {});
const asArray = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const asText = (value: unknown) => (typeof value === 'string' ? value : undefined);
export const asNumber = (value: unknown) => (typeof value === 'number' ? value : undefined);

/** Looks through what schema generators wrap a plain type in: a union with null, and a reference to a definition. */
function unwrap(wrapped: unknown, root: Values): Values {
  const outer = asObject(wrapped);
  const branches = asArray(outer.anyOf).filter((branch) => asObject(branch).type !== 'null');
  const schema = branches.length === 1 ? { ...asObject(branches[0]), ...outer } : outer;
  const [, section = '', name = ''] = asText(schema.$ref)?.match(/^#\/(\$defs|definitions)\/([^/]+)$/) ?? [];
  const whole: Values = { ...asObject(asObject(root[section])[name]), ...schema };
  const types = [whole.type].flat().filter((type) => type !== 'null');
  return { ...whole, type: types.length === 1 ? types[0] : undefined };
}

function choicesOf(schema: Values): Choice[] {
  const choice = (value: unknown, title: unknown) => {
    const json = JSON.stringify(value);
    return { json, label: asText(title) ?? asText(value) ?? json };
  };
  if (schema.enum) return asArray(schema.enum).map((value, index) => choice(value, asArray(schema.enumNames)[index]));
  const branches = asArray(schema.oneOf ?? schema.anyOf).map(asObject);
  return branches.every((branch) => 'const' in branch) ? branches.map((it) => choice(it.const, it.title)) : [];
}

function shapeOf(schema: Values, isRequired: boolean, root: Values): [Field['kind'], Choice[]?] {
  const choices = choicesOf(schema);
  if (choices.length > 0) return ['choice', choices];
  if (schema.type === 'string') return ['text'];
  if (schema.type === 'number' || schema.type === 'integer') return ['number'];
  if (schema.type === 'boolean') {
    // A checkbox cannot say "left out".
    return isRequired || typeof schema.default === 'boolean'
      ? ['switch']
      : ['choice', choicesOf({ enum: [true, false] })];
  }
  if (schema.type !== 'array') return ['json'];
  const items = unwrap(schema.items, root);
  if (choicesOf(items).length > 0) return ['choices', choicesOf(items)];
  return [items.type === 'string' ? 'lines' : 'json'];
}

export function fieldsOf(objectSchema: unknown): Field[] {
  const root = asObject(objectSchema);
  return Object.entries(asObject(root.properties)).map(([name, property]) => {
    const schema = unwrap(property, root);
    const isRequired = asArray(root.required).includes(name);
    const [kind, choices = []] = shapeOf(schema, isRequired, root);
    return { name, label: asText(schema.title) ?? name, kind, isRequired, choices, schema };
  });
}

/** Like `JSON.parse`, but it refuses a number that the page would send as another one. */
export const parseJson = (text: string): unknown =>
  JSON.parse(text, (_, value: unknown) => {
    if (typeof value !== 'number' || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    throw new RangeError('A number is too large for a browser to send exactly');
  });

function toDraft({ kind }: Field, value: unknown): string {
  if (value === undefined || value === null) return '';
  if (kind === 'text') return String(value);
  return kind === 'lines' ? asArray(value).join('\n') : JSON.stringify(value, null, kind === 'json' ? 2 : 0);
}

function fromDraft({ kind, isRequired }: Field, draft: string): unknown {
  if (draft === '') {
    if (kind === 'switch') return false;
    return isRequired && (kind === 'lines' || kind === 'choices') ? [] : undefined;
  }
  if (kind === 'text') return draft;
  if (kind === 'lines') return draft.split('\n').filter((line) => line !== '');
  return parseJson(kind === 'number' ? String(Number(draft)) : draft);
}

/** A default that its field cannot show is left for the server to apply. */
export function defaultDrafts(fields: Field[]): Drafts {
  const shown = fields.filter((field) => canShow(field, field.schema.default));
  return new Map(shown.map((field) => [field.name, toDraft(field, field.schema.default)]));
}

/** Throws an error that names the field which cannot be read. */
export function valuesOf(fields: Field[], drafts: Drafts): Values {
  const entries = fields.map((field) => {
    try {
      return [field.name, fromDraft(field, drafts.get(field.name) ?? '')] as const;
    } catch (error) {
      throw new Error(`${field.label}: ${(error as Error).message}`);
    }
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function canShow(field: Field, value: unknown): boolean {
  const isOffered = (one: unknown) => field.choices.some(({ json }) => json === JSON.stringify(one));
  if (field.kind === 'choice') return isOffered(value);
  if (field.kind === 'choices') return Array.isArray(value) && value.every(isOffered);
  if (field.kind === 'switch') return typeof value === 'boolean';
  try {
    return dequal(fromDraft(field, toDraft(field, value)), value);
  } catch {
    return false;
  }
}

/** Throws rather than lose a value that the form has no place for. */
export function draftsOf(fields: Field[], values: Values): Drafts {
  const drafts = Object.entries(values).map(([name, value]) => {
    const field = fields.find((candidate) => candidate.name === name);
    if (!field || !canShow(field, value)) throw new Error(`The form cannot show this value of "${name}"`);
    return [name, toDraft(field, value)] as const;
  });
  const switches = fields.filter(({ kind }) => kind === 'switch');
  return new Map([...defaultDrafts(switches), ...drafts]);
}
