import { useSignal } from '@preact/signals';
import { clientConfig, COMMAND_REDIRECT_URI } from '../client-config.ts';
import { asObject, asText } from '../json.ts';
import type { Session } from '../session.ts';
import type { Target } from '../worker/messages.ts';
import { CopyButton, Dialog, Disclosure, Text } from './parts.tsx';

function ConfigDialog({ name, target, dismiss }: { name: string; target: Target; dismiss(): void }) {
  const config = clientConfig(name, target);
  return (
    <Dialog title="Client configuration" dismiss={dismiss}>
      <p class="muted">For a client that starts its servers over stdio, on a machine where mcp-gangway is installed.</p>
      <Text text={config} isCode />
      {target.clientId && (
        <p>
          Add <code>{COMMAND_REDIRECT_URI}</code> to the redirect URIs of your OAuth client. The command signs in there,
          not through this page.
        </p>
      )}
      <div class="section-head">
        <CopyButton text={config} class="primary" />
        <button onClick={dismiss}>Close</button>
      </div>
    </Dialog>
  );
}

export function ServerCard({ session }: { session: Session }) {
  const showsConfig = useSignal(false);
  const { serverInfo, protocolVersion, instructions } = session.server.value;
  const [name = 'server', title = name, version] = ['name', 'title', 'version'].map((key) =>
    asText(asObject(serverInfo)[key]),
  );
  const translatedTo = session.translatedTo.value;
  return (
    <section class={`server ${session.isDown.value ? 'down' : ''}`} aria-label="Server">
      <h2>{title}</h2>
      <p class="muted">
        {version} · MCP {translatedTo ? `${translatedTo}, translated` : asText(protocolVersion)}
      </p>
      {typeof instructions === 'string' && instructions && (
        <Disclosure summary="Instructions">
          <Text text={instructions} />
        </Disclosure>
      )}
      <div class="actions">
        <button class="small" onClick={() => (showsConfig.value = true)}>
          Client configuration
        </button>
        <button class="small" onClick={() => session.refresh()}>
          Refresh
        </button>
      </div>
      {showsConfig.value && (
        <ConfigDialog name={name} target={session.target} dismiss={() => (showsConfig.value = false)} />
      )}
    </section>
  );
}
