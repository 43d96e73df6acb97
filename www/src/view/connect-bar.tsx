import type { Signal } from '@preact/signals';
import { useId, useRef } from 'preact/hooks';
import { namesOf, type Options, type Settings } from '../options.ts';

interface Props {
  address: string;
  setAddress(text: string): void;
  options: Options;
  showsOptions: Signal<boolean>;
  /** Whether a connection to this address is open or opening. */
  isActive: boolean;
  connect(): void;
  disconnect(): void;
  signOut: (() => void) | undefined;
}

const OPTIONS: { name: keyof Settings; label: string; help: string }[] = [
  { name: 'headers', label: 'Headers', help: 'One per line, such as “Authorization: Bearer …”. Kept in memory.' },
  {
    name: 'clientId',
    label: 'OAuth client ID',
    help: `For a provider without registration. Its redirect URI is ${new URL('signed-in.html', location.href)}`,
  },
  { name: 'scope', label: 'OAuth scopes', help: 'By default, those that the server asks for.' },
];

function OptionFields({ options, isActive }: Pick<Props, 'options' | 'isActive'>) {
  const id = useId();
  return (
    <fieldset class="options" disabled={isActive}>
      <legend>
        {options.origin ? (
          <>
            Options for <code>{options.origin}</code> only
          </>
        ) : (
          'Options belong to one server. Enter its address first.'
        )}
        {isActive && <small>Disconnect to change them.</small>}
      </legend>
      <div class="fields">
        {OPTIONS.map(({ name, label, help }) => {
          const control = {
            id: id + name,
            'aria-describedby': `${id}${name}-help`,
            autocomplete: 'off',
            spellcheck: false,
            value: options.current[name],
            onInput: (event: { currentTarget: { value: string } }) =>
              options.edit({ [name]: event.currentTarget.value }),
          };
          return (
            <div class="field narrow">
              <label for={control.id}>{label}</label>
              {name === 'headers' ? <textarea {...control} class="tall" /> : <input {...control} />}
              <p class="help" id={control['aria-describedby']}>
                {help}
              </p>
            </div>
          );
        })}
      </div>
    </fieldset>
  );
}

export function ConnectBar({
  address,
  setAddress,
  options,
  showsOptions,
  isActive,
  connect,
  disconnect,
  signOut,
}: Props) {
  const field = useRef<HTMLInputElement>(null);
  const count = namesOf(options.current).length;
  function submit(event: Event): void {
    event.preventDefault();
    if (!isActive) connect();
  }
  // Connect and Disconnect take each other's place, where a second click or a second Enter would undo the first.
  function toggle(event: MouseEvent): void {
    const [isByKeyboard, isRepeated] = [event.detail === 0, event.detail > 1];
    if (isRepeated || isActive) event.preventDefault();
    if (isRepeated) return;
    if (isActive) disconnect();
    else if (isByKeyboard) field.current?.focus();
  }
  return (
    <header class="bar">
      <form onSubmit={submit}>
        <h1>
          <img src="icon.svg" alt="" width={28} height={28} /> mcp-gangway
        </h1>
        <input
          ref={field}
          class="address"
          inputmode="url"
          aria-label="Server URL"
          placeholder="https://example.com/mcp"
          required
          autocapitalize="off"
          spellcheck={false}
          value={address}
          onInput={(event) => setAddress(event.currentTarget.value)}
        />
        <div class="actions">
          <button type={isActive ? 'button' : 'submit'} class={`connect ${isActive ? '' : 'primary'}`} onClick={toggle}>
            {isActive ? 'Disconnect' : 'Connect'}
          </button>
          <button
            type="button"
            class="quiet"
            aria-expanded={showsOptions.value}
            onClick={() => (showsOptions.value = !showsOptions.value)}
          >
            Options{' '}
            {count > 0 && (
              <span class="badge" aria-hidden="true">
                {count}
              </span>
            )}
          </button>
          {signOut && (
            <button type="button" class="quiet" onClick={signOut}>
              Sign out
            </button>
          )}
        </div>
        {showsOptions.value && <OptionFields options={options} isActive={isActive} />}
      </form>
    </header>
  );
}
