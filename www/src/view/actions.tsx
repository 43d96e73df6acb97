// For each kind of item: what it takes, how it is used, and how its result is shown.
import type { ComponentChildren } from 'preact';
import type { RequestOptions } from '../client.ts';
import { asArray, asObject, asText, type JsonObject } from '../json.ts';
import type { Item } from '../listings.ts';
import { resultFaults, toolResultFaults } from '../result-faults.ts';
import type { Session } from '../session.ts';
import { expand, variablesSchema } from '../uri-template.ts';
import { Block, Contents } from './content.tsx';
import { Json } from './parts.tsx';

export interface Answer {
  result: unknown;
  isError?: boolean;
  /** Why a client would refuse it. */
  faults: string[];
  parts: ComponentChildren[];
}

export interface Action {
  verb: string;
  schema?: unknown;
  perform(values: JsonObject, options: RequestOptions): Promise<Answer>;
}

/** Not the server's: it stands among the resources, for those that are not listed. */
export const ANY_URI: Item = {
  kind: 'resource',
  address: '',
  title: 'Any URI',
  definition: { description: 'Reads a resource by its URI, whether the server lists it or not.' },
};

function promptSchema(definition: JsonObject): JsonObject {
  const list = asArray(definition.arguments).map(asObject);
  const properties = list.map(({ name, title, description }) => [asText(name), { type: 'string', title, description }]);
  return {
    properties: Object.fromEntries(properties),
    required: list.filter(({ required }) => required).map(({ name }) => name),
  };
}

export function actionFor(item: Item, session: Session): Action {
  const { kind, address, definition } = item;
  const client = () => session.client;

  async function read(uri: unknown, options: RequestOptions, name?: string): Promise<Answer> {
    const result = await client().request('resources/read', { uri }, options);
    const parts = asArray(asObject(result).contents).map((contents) => <Contents contents={contents} name={name} />);
    return { result, parts, faults: resultFaults(result, 'contents') };
  }

  if (item === ANY_URI) {
    const schema = { properties: { uri: { type: 'string' } }, required: ['uri'] };
    return { verb: 'Read resource', schema, perform: ({ uri }, options) => read(uri, options) };
  }
  switch (kind) {
    case 'tool':
      return {
        verb: 'Call tool',
        schema: definition.inputSchema,
        async perform(values, options) {
          const result = await client().request('tools/call', { name: address, arguments: values }, options);
          const { content, structuredContent, isError } = asObject(result);
          const parts = asArray(content).map((block) => <Block block={block} client={client} />);
          if (structuredContent !== undefined) parts.push(<Json value={structuredContent} />);
          return { result, parts, isError: !!isError, faults: toolResultFaults(result, definition.outputSchema) };
        },
      };
    case 'resource':
      return { verb: 'Read resource', perform: (_, options) => read(address, options, asText(definition.name)) };
    case 'template':
      return {
        verb: 'Read resource',
        schema: variablesSchema(address),
        perform: (values, options) => read(expand(address, values), options),
      };
    case 'prompt':
      return {
        verb: 'Get prompt',
        schema: promptSchema(definition),
        async perform(values, options) {
          const result = await client().request('prompts/get', { name: address, arguments: values }, options);
          const parts = asArray(asObject(result).messages).map((message) => (
            <figure>
              <figcaption>{asText(asObject(message).role)}</figcaption>
              <Block block={asObject(message).content ?? message} client={client} />
            </figure>
          ));
          return { result, parts, faults: resultFaults(result, 'messages') };
        },
      };
  }
}
