// What a server returns. All of it is shown as text, or as an image or a sound that cannot run or load anything.
import type { BlobResourceContents, ContentBlock, TextResourceContents } from '@modelcontextprotocol/client';
import { Text } from './parts.tsx';

function Binary({ mimeType = '', data }: { mimeType?: string; data: string }) {
  const [type, family] = mimeType.match(/^(image|audio)\/[\w.+-]+/) ?? [];
  const source = `data:${type ?? 'application/octet-stream'};base64,${data}`;
  if (family === 'image') return <img src={source} alt={`An image from the server (${type})`} />;
  if (family === 'audio') return <audio src={source} controls />;
  return (
    <a href={source} download="resource.bin">
      Save the binary data ({mimeType || 'of no stated type'})
    </a>
  );
}

export function Contents({ contents }: { contents: TextResourceContents | BlobResourceContents }) {
  return (
    <figure>
      <figcaption>{[contents.uri, contents.mimeType].filter(Boolean).join(' · ')}</figcaption>
      {'text' in contents ? (
        <Text text={contents.text} isCode />
      ) : (
        <Binary mimeType={contents.mimeType} data={contents.blob} />
      )}
    </figure>
  );
}

export function Block({ block }: { block: ContentBlock }) {
  switch (block.type) {
    case 'text':
      return <Text text={block.text} isCode={/^\s*[[{]/.test(block.text)} />;
    case 'image':
    case 'audio':
      return <Binary mimeType={block.mimeType} data={block.data} />;
    case 'resource':
      return <Contents contents={block.resource} />;
    case 'resource_link':
      return (
        <p>
          {block.title ?? block.name}: <code>{block.uri}</code>
        </p>
      );
  }
}
