// RFC 6570 templates, as a form and back.
import { parseTemplate } from 'url-template';
import type { JsonObject } from './json.ts';

/** A schema with a property for each variable. Throws if the template is malformed. */
export function variablesSchema(template: string): JsonObject {
  const names = new Set<string>();
  // The library has no list of variables, but an expansion asks for each.
  const recorder = new Proxy({}, { get: (_, name) => void names.add(String(name)) });
  if (/[{}]/.test(parseTemplate(template).expand(recorder)))
    throw new Error('The braces of the URI template do not pair up.');
  const typeOf = (name: string) => (template.includes(`${name}*`) ? ['string', 'array'] : 'string');
  const properties = [...names].map((name) => [name, { type: typeOf(name), items: { type: 'string' } }]);
  return { properties: Object.fromEntries(properties) };
}

export const expand = (template: string, values: JsonObject): string =>
  // Without a prototype, a variable called "constructor" can be left out too.
  parseTemplate(template).expand(Object.assign(Object.create(null), values));
