import { useSignal } from '@preact/signals';
import { Options } from '../options.ts';
import { forgetRecords, isSignedIn } from '../records.ts';
import { Session } from '../session.ts';
import { Browser } from './browser.tsx';
import { ConnectBar } from './connect-bar.tsx';
import { Problem, Spinner } from './parts.tsx';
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

export function App({ examples }: { examples: Example[] }) {
  const url = useSignal(examples[0]?.url ?? '');
  const current = useSignal<Session | null>(null);
  const mistake = useSignal<Error | null>(null);

  const session = current.value;
  const state = mistake.value ?? session?.state.value ?? 'closed';
  const active = state === 'connecting' || state === 'connected' ? session : null;
  const signInUrl = active?.signInUrl.value;
  const question = active?.questions.value[0];

  function connect(): void {
    session?.close();
    mistake.value = null;
    try {
      current.value = new Session(options.use(url.value));
    } catch (error) {
      mistake.value = error as Error;
    }
  }
  function choose(example: string): void {
    // What was typed for another server, such as its token, is not for this one.
    options.forgetUnused();
    url.value = example;
    connect();
  }
  function signOut(): void {
    active!.close();
    forgetRecords(active!.target.url);
  }

  return (
    <div class="app">
      <ConnectBar
        url={url}
        options={options.for(url.value)}
        activeUrl={active?.target.url}
        connect={connect}
        disconnect={() => session?.close()}
        signOut={active && isSignedIn(active.target.url) ? signOut : undefined}
      />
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
