// What a form holds, and the way between that and the value that it means.
import { objectWithUniqueKeys, parseEntered } from '../exact-json.ts';
import { asArray, asNumber, asObject, indented, isObject, type JsonObject } from '../json.ts';
import { violations } from '../validation.ts';
import { checkNumber, numberOf, survivesAs } from './numbers.ts';
import { type Shape, tupleOf, type Variant } from './shapes.ts';

export const LEFT_OUT = 'left out';
export const NULL = 'null';

export interface Draft {
  /** `LEFT_OUT`, `NULL`, or the label of a variant. */
  sendAs: string;
  /** What was typed. A choice or a boolean is its JSON. */
  text: string;
  members: Member[];
  /** Set once `sendAs` has been chosen in the menu. */
  isChosen?: boolean | undefined;
}

export interface Member {
  /** Unused in a list. */
  name: string;
  draft: Draft;
}

/** A required object may require itself, so only the first levels open unasked. */
const OPEN_LEVELS = 3;
const CONSTRAINTS = [
  ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'],
  ['minLength', 'maxLength', 'pattern', 'format'],
  ['minItems', 'maxItems', 'uniqueItems', 'minProperties', 'maxProperties'],
].flat();

export const draftAs = (sendAs: string, text = '', members: Member[] = []): Draft => ({ sendAs, text, members });

export const propertiesOf = (variant: Variant) => Object.keys(asObject(variant.schema.properties));
export const requires = (variant: Variant, name: string) => asArray(variant.schema.required).includes(name);
export const variantIn = (shape: Shape, draft: Draft) => shape.variants.find(({ label }) => label === draft.sendAs);
export const constraintsOf = ({ schema }: Variant) =>
  Object.entries(schema).filter(([key]) => CONSTRAINTS.includes(key));

/** A variant before anything is typed. */
export function emptyDraft(variant: Variant, level = 0): Draft {
  const { kind, label, schema, choices } = variant;
  const initial = (key: string | number, isRequired: boolean): Member => ({
    name: String(key),
    draft: initialDraft(variant.member(key), isRequired, level + 1),
  });
  if (kind === 'object') {
    return draftAs(
      label,
      '',
      propertiesOf(variant).map((name) => initial(name, requires(variant, name))),
    );
  }
  if (kind === 'list')
    return draftAs(
      label,
      '',
      tupleOf(schema).map((_, index) => initial(index, true)),
    );
  if (kind === 'boolean') return draftAs(label, 'false');
  return draftAs(label, kind === 'choice' ? choices[0]!.json : kind === 'choices' ? '[]' : '');
}

/** A field starts with its default, or with what it cannot but be. Otherwise it is left out until it is touched. */
export function initialDraft(shape: Shape, isRequired: boolean, level = 0): Draft {
  const hasDefault = shape.default !== undefined && (shape.default !== null || isRequired);
  const filled = hasDefault ? draftOf(shape, shape.default) : undefined;
  // A default that its own schema refuses is left for the server to apply.
  if (filled && (variantIn(shape, filled)?.kind !== 'json' || shape.variants.length === 1)) return filled;
  const first = shape.variants[0]!;
  const needsInput =
    ['text', 'number', 'json'].includes(first.kind) || (first.kind === 'choice' && first.choices.length > 1);
  const opens = isRequired && !shape.isNullable && !needsInput && level <= OPEN_LEVELS;
  return opens ? emptyDraft(first, level) : draftAs(LEFT_OUT);
}

function withMembers(variant: Variant, entries: [string | number, unknown][]): Draft | undefined {
  const members: Member[] = [];
  for (const [key, value] of entries) {
    const draft = draftOf(variant.member(key), value);
    if (!draft) return undefined;
    members.push({ name: String(key), draft });
  }
  return draftAs(variant.label, '', members);
}

/** Nothing if the variant could not give this very value back. */
export function draftIn(variant: Variant, value: unknown): Draft | undefined {
  const { kind, label, choices } = variant;
  const isOffered = (one: unknown) => choices.some(({ json }) => json === JSON.stringify(one));
  const isLine = (one: unknown) => typeof one === 'string' && /^[^\r\n]+$/.test(one);
  const when = (fits: boolean, text: string) => (fits ? draftAs(label, text) : undefined);
  switch (kind) {
    case 'json':
      return draftAs(label, indented(value));
    case 'text':
      // A text field turns a carriage return into a line feed.
      return when(typeof value === 'string' && !value.includes('\r'), typeof value === 'string' ? value : '');
    case 'number':
      return when(asNumber(value) !== undefined, JSON.stringify(value));
    case 'boolean':
    case 'choice':
      return when(isOffered(value), JSON.stringify(value));
    case 'choices':
      return when(
        Array.isArray(value) && value.every(isOffered) && new Set(value).size === value.length,
        JSON.stringify(value),
      );
    case 'lines':
      return Array.isArray(value) && value.every(isLine) ? draftAs(label, value.join('\n')) : undefined;
    case 'list':
      return Array.isArray(value) ? withMembers(variant, [...value.entries()]) : undefined;
    case 'map':
      return isObject(value) ? withMembers(variant, Object.entries(value)) : undefined;
    case 'object': {
      const names = propertiesOf(variant);
      if (!isObject(value) || Object.keys(value).some((name) => !names.includes(name))) return undefined;
      return withMembers(
        variant,
        names.map((name) => [name, Object.hasOwn(value, name) ? value[name] : undefined]),
      );
    }
  }
}

function jsonCount(shape: Shape, draft: Draft): number {
  const variant = variantIn(shape, draft);
  if (!variant) return 0;
  const counts = draft.members.map((member, index) => jsonCount(memberShape(variant, member, index), member.draft));
  return counts.reduce((sum, count) => sum + count, variant.kind === 'json' ? 1 : 0);
}

export const memberShape = (variant: Variant, { name }: Member, index: number) =>
  variant.member(variant.kind === 'list' ? index : name);

/** The draft that shows a value best: of a union's models, the one that leaves the least to JSON. */
export function draftOf(shape: Shape, value: unknown): Draft | undefined {
  if (value === undefined) return draftAs(LEFT_OUT);
  if (value === null && shape.isNullable) return draftAs(NULL);
  const fitting = (variants: Variant[]) => variants.flatMap((variant) => draftIn(variant, value) ?? []);
  const drafts = fitting(shape.variants.filter(({ kind }) => kind !== 'json'));
  drafts.sort((a, b) => jsonCount(shape, a) - jsonCount(shape, b));
  return drafts[0] ?? fitting(shape.variants.filter(({ kind }) => kind === 'json'))[0];
}

export const isNumberOrText = ({ kind }: Variant) => kind === 'number' || kind === 'text';

/** Where a field takes numbers first and text too, what is typed decides between them, unless the menu has. */
export function variantForTyped(shape: Shape, draft: Draft, current: Variant, text: string): Variant {
  const prefersNumber = current.kind === 'number' || (current.kind === 'text' && shape.variants[0]!.kind === 'number');
  if (draft.isChosen || !prefersNumber) return current;
  const numbers = shape.variants.filter(({ kind }) => kind === 'number');
  if (text === '') return numbers[0]!;
  const number = numbers.find(({ schema }) => survivesAs(schema.type, text));
  return number ?? shape.variants.find(({ kind }) => kind === 'text') ?? current;
}

function check(variant: Variant, value: unknown): void {
  if (variant.kind === 'number') return checkNumber(value, variant.schema);
  const schema: JsonObject = Object.fromEntries(constraintsOf(variant));
  if (variant.kind === 'lines') schema.items = Object.fromEntries(constraintsOf(variant.member(0).variants[0]!));
  let reason: string | undefined;
  try {
    reason = violations(value, schema)[0]?.reason;
  } catch {
    // A constraint that cannot be applied here, such as a pattern in Python's dialect, is left to the server.
  }
  if (reason) throw new Error(reason);
}

export class FieldError extends Error {
  /** The name of the field's control. */
  readonly path: string;

  constructor(path: string, reason: string) {
    super(path ? `${path}: ${reason}` : reason);
    this.path = path;
  }
}

export function pathOf(parent: string, { kind }: Variant, { name }: Member, index: number): string {
  if (kind === 'list') return `${parent}[${index}]`;
  return parent ? `${parent}.${name}` : name;
}

function membersOf(variant: Variant, draft: Draft, isChecked: boolean, path: string): unknown {
  const entries = draft.members.flatMap((member, index) => {
    const place = pathOf(path, variant, member, index);
    const value = valueOf(memberShape(variant, member, index), member.draft, isChecked, place);
    if (value !== undefined) return [[member.name, value] as const];
    const isNeeded = variant.kind !== 'object' || (isChecked && requires(variant, member.name));
    if (isNeeded) throw new FieldError(place, 'This needs a value.');
    return [];
  });
  if (variant.kind === 'list') return entries.map(([, value]) => value);
  return objectWithUniqueKeys(entries);
}

function read(variant: Variant, draft: Draft, isChecked: boolean, path: string): unknown {
  switch (variant.kind) {
    case 'text':
      return draft.text;
    case 'number':
      return numberOf(draft.text);
    case 'lines':
      return draft.text.split('\n').filter((line) => line !== '');
    case 'list':
    case 'map':
    case 'object':
      return membersOf(variant, draft, isChecked, path);
    default:
      return parseEntered(draft.text);
  }
}

/** Throws a `FieldError` for what cannot be read and, if `isChecked`, for what the schema forbids. */
export function valueOf(shape: Shape, draft: Draft, isChecked: boolean, path = ''): unknown {
  const variant = variantIn(shape, draft);
  if (!variant) return draft.sendAs === NULL ? null : undefined;
  try {
    const value = read(variant, draft, isChecked, path);
    if (isChecked) check(variant, value);
    return value;
  } catch (error) {
    throw error instanceof FieldError ? error : new FieldError(path, (error as Error).message);
  }
}

/** The draft in another shape, or nothing if it has no value that fits. */
export function carriedOver(from: Shape, draft: Draft, fit: (value: unknown) => Draft | undefined): Draft | undefined {
  try {
    const value = valueOf(from, draft, false);
    return value === undefined ? undefined : fit(value);
  } catch {
    return undefined;
  }
}
