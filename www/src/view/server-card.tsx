import { useSignal } from '@preact/signals';
import { clientConfig } from '../client-config.ts';
import type { Session } from '../session.ts';
import { Dialog, Text } from './parts.tsx';

function ConfigDialog({ config, dismiss }: { config: string; dismiss(): void }) {
  const outcome = useSignal('');
  const copy = () =>
    navigator.clipboard.writeText(config).then(
      () => (outcome.value = 'Copied.'),
      () => (outcome.value = 'The browser refused. Select the text and copy it.'),
    );
  return (
    <Dialog title="Client configuration" dismiss={dismiss}>
      <p class="muted">For a client that starts its servers over stdio, on a machine where mcp-gangway is installed.</p>
      <Text text={config} isCode />
      <div class="actions">
        <button class="primary" onClick={copy}>
          Copy
        </button>
        <button onClick={dismiss}>Close</button>
        <span class="muted" role="status">
          {outcome}
        </span>
      </div>
    </Dialog>
  );
}

export function ServerCard({ session: { client, target, translatedTo } }: { session: Session }) {
  const showsConfig = useSignal(false);
  const { name = 'server', title = name, version } = client.getServerVersion() ?? {};
  const instructions = client.getInstructions();
  return (
    <section class="server" aria-label="Server">
      <h2>{title}</h2>
      <p class="muted">
        {version} · MCP{' '}
        {translatedTo.value ? `${translatedTo.value}, translated` : client.getNegotiatedProtocolVersion()}
      </p>
      {instructions && (
        <details class="disclosure">
          <summary>Instructions</summary>
          <Text text={instructions} />
        </details>
      )}
      <button onClick={() => (showsConfig.value = true)}>Client configuration</button>
      {showsConfig.value && (
        <ConfigDialog config={clientConfig(name, target)} dismiss={() => (showsConfig.value = false)} />
      )}
    </section>
  );
}
