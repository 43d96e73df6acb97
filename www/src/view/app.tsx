import { useSignal } from '@preact/signals';
import { useMemo } from 'preact/hooks';
import { parseAddress } from '../address.ts';
import { Options, targetOf } from '../options.ts';
import { Session } from '../session.ts';
import { forgetSignIn, signedInUrls } from '../sign-ins.ts';
import { keptInTab } from '../tab-storage.ts';
import { Browser } from './browser.tsx';
import { ConnectBar } from './connect-bar.tsx';
import { KeptElsewhere } from './kept-elsewhere.tsx';
import { Spinner } from './parts.tsx';
import { Problem } from './problem.tsx';
import { QuestionDialog } from './question.tsx';
import { TimelinePane } from './timeline-pane.tsx';

export interface Example {
  label: string;
  url: string;
}

function SignInPrompt({ url }: { url: string }) {
  return (
    <div class="notice" role="alert">
      <p>
        <strong>The server wants you to sign in</strong> at {new URL(url).host}.
      </p>
      <button
        class="primary"
        ref={focusOnce}
        onClick={() => window.open(url, '_blank', 'popup,noreferrer,width=520,height=720')}
      >
        Sign in
      </button>
    </div>
  );
}

const focusOnce = (element: HTMLElement | null) => element?.focus();

function Welcome({ examples, choose }: { examples: Example[]; choose(url: string): void }) {
  return (
    <>
      <h2>Try an MCP server</h2>
      <p class="muted">
        Enter its URL above to browse its tools, resources and prompts, and to watch every message. The bridge runs in
        this tab and talks straight to the server, which must allow this page with CORS.
      </p>
      <div class="examples">
        {examples.map(({ label, url }) => (
          <button onClick={() => choose(url)}>
            <span>{label}</span> <code>{url}</code>
          </button>
        ))}
      </div>
    </>
  );
}

const options = new Options();
/** Not in the page's own URL, since an address may hold a key. */
const typedAddress = keptInTab<string | null>('address', null);

function setAddress(text: string): void {
  typedAddress.value = text;
  options.moveTo(parseAddress(text)?.origin ?? '');
}

export function App({ examples }: { examples: Example[] }) {
  useMemo(() => setAddress(typedAddress.peek() ?? examples[0]?.url ?? ''), []);
  const current = useSignal<Session | null>(null);
  const mistake = useSignal<Error | null>(null);
  const showsOptions = useSignal(false);

  const session = current.value;
  const state = mistake.value ?? session?.state.value ?? 'closed';
  const active = state === 'connecting' || state === 'connected' ? session : null;
  const signInUrl = active?.signInUrl.value;
  const question = active?.questions.value[0];
  const url = parseAddress(typedAddress.value ?? '')?.href;
  const isActive = !!active && active.target.url === url;

  function connect(): void {
    session?.close();
    mistake.value = null;
    try {
      const address = parseAddress(typedAddress.value ?? '');
      if (!address) throw new Error('This is not an address. One looks like https://example.com/mcp.');
      setAddress(address.href);
      const entry = { origin: options.origin, settings: options.current };
      const next = new Session(targetOf(address, entry.settings));
      next.state.subscribe((reached) => void (reached === 'connected' && options.confirm(entry)));
      current.value = next;
      showsOptions.value = false;
    } catch (error) {
      mistake.value = error as Error;
    }
  }
  function choose(example: string): void {
    setAddress(example);
    connect();
  }
  function signOut(from: string): void {
    if (session?.target.url === from) session.close();
    forgetSignIn(from);
  }

  return (
    <div class="app">
      <ConnectBar
        address={typedAddress.value ?? ''}
        setAddress={setAddress}
        options={options}
        showsOptions={showsOptions}
        isActive={isActive}
        connect={connect}
        disconnect={() => session?.close()}
        signOut={url && signedInUrls().includes(url) ? () => signOut(url) : undefined}
      />
      <KeptElsewhere
        options={options}
        url={url}
        isActive={isActive}
        showsAll={!isActive || showsOptions.value}
        signOut={signOut}
      />
      {state === 'connected' && active?.isDown.value && (
        <p class="notice warn" role="alert">
          The server does not answer. The page keeps trying, and shows what it last said.
        </p>
      )}
      {signInUrl && <SignInPrompt url={signInUrl} />}
      <div class="workspace">
        {active && state === 'connected' ? (
          <Browser key={active.id} session={active} />
        ) : (
          <main class="lobby">
            {state === 'connecting' ? (
              <p class="empty" role="status">
                <Spinner /> {signInUrl ? 'Waiting for you to sign in…' : 'Connecting…'}
              </p>
            ) : (
              <div class="welcome">
                {state instanceof Error && <Problem title="Could not connect" error={state} />}
                <Welcome examples={examples} choose={choose} />
              </div>
            )}
          </main>
        )}
        <TimelinePane timeline={session?.timeline} />
      </div>
      {question && <QuestionDialog key={question.id} question={question} host={new URL(active.target.url).host} />}
    </div>
  );
}
