// Signing in from a web page.
import { GangwayError } from './errors.ts';
import { aborted } from './stores.ts';
import type { Landing, Store, UserAgent } from './types.ts';

const CHANNEL = 'mcp-gangway:sign-in';

const thisPage = () => `${location.origin}${location.pathname}`;

/** Keeps sign-ins in `sessionStorage`, where they last as long as the tab. */
export function sessionStore(): Store {
  const named = (key: string) => `mcp-gangway:${key}`;
  return {
    get: (key) => sessionStorage.getItem(named(key)),
    set: (key, record) => sessionStorage.setItem(named(key), record),
    delete: (key) => sessionStorage.removeItem(named(key)),
  };
}

function openPopup(url: string): void {
  const popup = globalThis.open?.('', '_blank', 'popup,width=520,height=720');
  if (!popup) {
    const advice = 'Allow popups for this site, or pass popupSignIn({ open }) and open the URL from a click';
    throw new GangwayError('sign_in_failed', `The sign-in window could not be opened. ${advice}.`);
  }
  popup.opener = null;
  popup.location.href = url;
}

/**
 * Signs in in a second window. The page at `redirectUri`, by default this one, must be of this
 * origin and call `relaySignInReturn()`. In a Web Worker, pass an `open` that asks the page.
 */
export function popupSignIn(options: { redirectUri?: string; open?: (url: string) => void } = {}): UserAgent {
  return {
    prepare(_ports, signal) {
      // Unlike `window.opener`, a channel survives a provider's Cross-Origin-Opener-Policy.
      const channel = new BroadcastChannel(CHANNEL);
      void aborted(signal).then(() => channel.close());
      const returns = new ReadableStream<string>({
        start(queue) {
          channel.addEventListener('message', ({ data }) => typeof data === 'string' && queue.enqueue(data));
        },
      }).getReader();
      let last = '';
      return {
        redirectUri: options.redirectUri ?? thisPage(),
        open: options.open ?? openPopup,
        nextReturn: async () => (last = (await returns.read()).value ?? ''),
        land: (landing) => channel.postMessage({ url: last, landing }),
      };
    },
  };
}

/**
 * In the window that a popup sign-in returns to: hands the result to the page that began it, and
 * closes the window if it worked. Resolves to nothing if this window is no such return.
 */
export function relaySignInReturn(): Promise<Landing | undefined> {
  const url = location.href;
  if (!new URL(url).searchParams.has('state')) return Promise.resolve(undefined);
  history.replaceState(history.state, '', thisPage());
  const channel = new BroadcastChannel(CHANNEL);
  channel.postMessage(url);
  return new Promise((resolve) => {
    channel.addEventListener('message', ({ data }: MessageEvent<{ url?: string; landing: Landing }>) => {
      if (data.url !== url) return;
      resolve(data.landing);
      if (!data.landing.ok) return;
      channel.close();
      if (data.landing.redirect) location.replace(data.landing.redirect);
      else close();
    });
  });
}

/**
 * Signs in by leaving this page. When the page loads again at `redirectUri`, a bridge with the same
 * options and store finishes the sign-in before its first request.
 */
export function redirectSignIn(options: { redirectUri?: string } = {}): UserAgent {
  return {
    prepare: () => ({
      redirectUri: options.redirectUri ?? thisPage(),
      leavesPage: true,
      open: (url) => location.assign(url),
      nextReturn: () => new Promise(() => {}),
    }),
    returned() {
      const url = location.href;
      if (!new URL(url).searchParams.has('state')) return undefined;
      history.replaceState(history.state, '', options.redirectUri ?? thisPage());
      return url;
    },
  };
}
