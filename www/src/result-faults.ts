// What in a result would make a client refuse it.
import { asArray, asObject, isObject } from './json.ts';
import { violations } from './validation.ts';

/** For each type of content block, the member that holds its content. */
const BLOCKS = new Map<unknown, string>([
  ['text', 'text'],
  ['image', 'data'],
  ['audio', 'data'],
  ['resource_link', 'uri'],
]);

function isBlock(block: unknown): boolean {
  const fields = asObject(block);
  if (fields.type === 'resource') return isObject(fields.resource);
  return BLOCKS.has(fields.type) && typeof fields[BLOCKS.get(fields.type)!] === 'string';
}

/** `member` names the array that every such result has. */
export function resultFaults(result: unknown, member: string): string[] {
  if (!isObject(result)) return [`The result is ${JSON.stringify(result).slice(0, 40)}, where an object is required.`];
  return Array.isArray(result[member]) ? [] : [`The result has no array “${member}”.`];
}

function outputFaults(output: unknown, outputSchema: unknown): string[] {
  if (output === undefined) return ['The tool has an outputSchema, but the result has no structuredContent.'];
  try {
    const found = violations(output, outputSchema);
    return found.map(({ path, reason }) => `structuredContent${path} breaks the outputSchema: ${reason}`);
  } catch (error) {
    return [`The outputSchema cannot be applied: ${(error as Error).message}`];
  }
}

export function toolResultFaults(result: unknown, outputSchema: unknown): string[] {
  const { content, structuredContent, isError } = asObject(result);
  return [
    ...resultFaults(result, 'content'),
    ...asArray(content).flatMap((block, index) => (isBlock(block) ? [] : [`content/${index} is not a content block.`])),
    ...(outputSchema && isObject(result) && !isError ? outputFaults(structuredContent, outputSchema) : []),
  ];
}
