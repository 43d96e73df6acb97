import { type Signal, useSignal } from '@preact/signals';
import { FieldList } from '../form/field-list.tsx';
import type { Drafts } from '../form/fields.ts';
import { OPTIONS } from '../options.ts';

interface Props {
  url: Signal<string>;
  options: Signal<Drafts>;
  /** The URL of the connection that is open or opening. */
  activeUrl: string | undefined;
  connect(): void;
  disconnect(): void;
  signOut: (() => void) | undefined;
}

export function ConnectBar({ url, options, activeUrl, connect, disconnect, signOut }: Props) {
  const showsOptions = useSignal(false);
  const isActive = activeUrl === url.value.trim();
  function submit(event: Event): void {
    event.preventDefault();
    if (isActive) return disconnect();
    showsOptions.value = false;
    connect();
  }
  return (
    <header class="bar">
      <form onSubmit={submit}>
        <h1>
          <img src="icon.svg" alt="" width={28} height={28} /> mcp-gangway
        </h1>
        <input
          type="url"
          aria-label="Server URL"
          placeholder="https://example.com/mcp"
          required
          spellcheck={false}
          value={url.value}
          onInput={(event) => (url.value = event.currentTarget.value)}
        />
        <div class="actions">
          <button class={`connect ${isActive ? '' : 'primary'}`}>{isActive ? 'Disconnect' : 'Connect'}</button>
          <button
            type="button"
            class="quiet"
            aria-expanded={showsOptions.value}
            onClick={() => (showsOptions.value = !showsOptions.value)}
          >
            Options
          </button>
          {signOut && (
            <button type="button" class="quiet" onClick={signOut}>
              Sign out
            </button>
          )}
        </div>
        {showsOptions.value && (
          <fieldset class="options" aria-label="Options" disabled={isActive}>
            <FieldList fields={OPTIONS} drafts={options} />
          </fieldset>
        )}
      </form>
    </header>
  );
}
