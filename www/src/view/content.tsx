// What a server returns. All of it is shown as text, or as an image or a sound that cannot run or load anything.
import { useSignal } from '@preact/signals';
import type { Client } from '../client.ts';
import { asArray, asObject, asText, type JsonObject } from '../json.ts';
import { Copyable, Json, WebLink } from './parts.tsx';
import { Problem } from './problem.tsx';

/** A resource's own name if that looks like a file's, and otherwise the end of its URI. */
function fileName(uri: string, name = ''): string {
  if (/\.\w+$/.test(name)) return name;
  const last =
    uri
      .replace(/[?#].*/s, '')
      .split(/[/:]/)
      .findLast(Boolean) ?? '';
  try {
    return decodeURIComponent(last) || name;
  } catch {
    return last;
  }
}

function Binary({ mimeType = '', data, file }: { mimeType: string | undefined; data: string; file?: string }) {
  const [type, family] = mimeType.match(/^(image|audio)\/[\w.+-]+/) ?? [];
  const source = `data:${type};base64,${data}`;
  return (
    <>
      {family === 'image' && <img src={source} alt={`An image from the server (${type})`} />}
      {family === 'audio' && <audio src={source} controls />}
      {(file || !family) && (
        <a href={`data:application/octet-stream;base64,${data}`} download={file || 'data.bin'}>
          Save {file || 'the data'} ({mimeType || 'of no stated type'})
        </a>
      )}
    </>
  );
}

export function Contents({ contents, name }: { contents: unknown; name?: string | undefined }) {
  const [uri = '', mimeType, text, blob] = ['uri', 'mimeType', 'text', 'blob'].map((key) =>
    asText(asObject(contents)[key]),
  );
  return (
    <figure>
      <figcaption>{[uri, mimeType].filter(Boolean).join(' · ')}</figcaption>
      {text !== undefined && <Copyable text={text} />}
      {blob !== undefined && <Binary mimeType={mimeType} data={blob} file={fileName(uri, name)} />}
      {(text ?? blob) === undefined && <Json value={contents} />}
    </figure>
  );
}

function ResourceLink({ link, uri, client }: { link: JsonObject; uri: string; client(): Client }) {
  const opened = useSignal<unknown[] | Error | 'reading' | null>(null);
  async function open(): Promise<void> {
    opened.value = 'reading';
    try {
      const result = await client().request('resources/read', { uri });
      const contents = asArray(asObject(result).contents);
      opened.value = contents.length > 0 ? contents : [result];
    } catch (error) {
      opened.value = error as Error;
    }
  }
  return (
    <figure>
      <div class="actions">
        <span>
          {asText(link.title) ?? asText(link.name)} <code>{uri}</code>
        </span>
        <button class="small" aria-disabled={opened.value === 'reading'} onClick={open}>
          Read
        </button>
        <WebLink url={uri} class="button small" />
      </div>
      {opened.value instanceof Error && <Problem error={opened.value} />}
      {asArray(opened.value).map((contents) => (
        <Contents contents={contents} name={asText(link.name)} />
      ))}
    </figure>
  );
}

export function Block({ block, client }: { block: unknown; client(): Client }) {
  const fields = asObject(block);
  const { type, text, data, uri, resource } = fields;
  if (type === 'text' && typeof text === 'string') return <Copyable text={text} isCode={/^\s*[[{]/.test(text)} />;
  if ((type === 'image' || type === 'audio') && typeof data === 'string') {
    return <Binary mimeType={asText(fields.mimeType)} data={data} />;
  }
  if (type === 'resource' && resource) return <Contents contents={resource} />;
  if (type === 'resource_link' && typeof uri === 'string')
    return <ResourceLink link={fields} uri={uri} client={client} />;
  return <Json value={block} />;
}
