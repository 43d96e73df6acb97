// For each kind of item: what it takes, how it is used, and how its result is shown.
import { type Client, type RequestOptions, UriTemplate } from '@modelcontextprotocol/client';
import type { ComponentChildren } from 'preact';
import type { Values } from '../form/fields.ts';
import type { Item } from '../session.ts';
import { Block, Contents } from './content.tsx';
import { Json } from './parts.tsx';

export interface Answer {
  result: unknown;
  isError?: boolean;
  parts: ComponentChildren[];
}

export interface Action {
  verb: string;
  schema?: unknown;
  perform(client: Client, values: Values, options: RequestOptions): Promise<Answer>;
}

/** What the server knows an item by. */
export const addressOf = ({ kind, of }: Item): string =>
  kind === 'resource' ? of.uri : kind === 'template' ? of.uriTemplate : of.name;

const textSchema = (names: { name: string; description?: string; required?: boolean }[]) => ({
  properties: Object.fromEntries(names.map(({ name, description }) => [name, { type: 'string', description }])),
  required: names.filter(({ required }) => required).map(({ name }) => name),
});

async function read(client: Client, uri: string, options: RequestOptions): Promise<Answer> {
  const result = await client.readResource({ uri }, options);
  return { result, parts: result.contents.map((contents) => <Contents contents={contents} />) };
}

export function actionFor({ kind, of }: Item): Action {
  switch (kind) {
    case 'tool':
      return {
        verb: 'Call tool',
        schema: of.inputSchema,
        async perform(client, values, options) {
          const result = await client.callTool({ name: of.name, arguments: values }, options);
          const parts = result.content.map((block) => <Block block={block} />);
          if (result.structuredContent !== undefined) parts.push(<Json value={result.structuredContent} />);
          return { result, isError: result.isError, parts };
        },
      };
    case 'resource':
      return { verb: 'Read resource', perform: (client, _, options) => read(client, of.uri, options) };
    case 'template': {
      const template = new UriTemplate(of.uriTemplate);
      return {
        verb: 'Read resource',
        schema: textSchema(template.variableNames.map((name) => ({ name }))),
        perform: (client, values, options) => read(client, template.expand(values as Record<string, string>), options),
      };
    }
    case 'prompt':
      return {
        verb: 'Get prompt',
        schema: textSchema(of.arguments ?? []),
        async perform(client, values, options) {
          const result = await client.getPrompt(
            { name: of.name, arguments: values as Record<string, string> },
            options,
          );
          const parts = result.messages.map(({ role, content }) => (
            <figure>
              <figcaption>{role}</figcaption>
              <Block block={content} />
            </figure>
          ));
          return { result, parts };
        },
      };
  }
}
