// Signing in from a web page.
import { GangwayError } from './errors.ts';
import { aborted } from './stores.ts';
import type { Landing, MaybePromise, Store, UserAgent } from './types.ts';

/** How long a window that has come back waits for a sign of the page that began the sign-in. */
const RELAY_PATIENCE_MS = 5000;
/** Posted by the page as soon as it has a return, and followed by a `Landing`. */
const HEARD = null;

const thisPage = () => `${location.origin}${location.pathname}`;

/**
 * Each sign-in has its own channel, so that several can be under way. Unlike `window.opener`, a
 * channel reaches a Web Worker and survives a provider's Cross-Origin-Opener-Policy.
 */
const channelFor = (url: string) =>
  new BroadcastChannel(`mcp-gangway:sign-in:${new URL(url).searchParams.get('state')}`);

/** This page's URL if a sign-in has come back to it. Its query then leaves the address bar and the history. */
function takeReturn(): string | undefined {
  const { href, searchParams: query } = new URL(location.href);
  if (!query.has('state') || !(query.has('code') || query.has('error'))) return undefined;
  history.replaceState(history.state, '', thisPage());
  return href;
}

const absolute = (redirectUri = thisPage()) => new URL(redirectUri, location.href).href;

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
 * origin and call `relaySignInReturn()`. In a Web Worker, pass both options, with an `open` that asks the page.
 */
export function popupSignIn(
  options: { redirectUri?: string; open?: (url: string) => MaybePromise<void> } = {},
): UserAgent {
  return {
    prepare(_ports, signal) {
      if (!('document' in globalThis) && !(options.redirectUri && options.open)) {
        const advice = 'Pass popupSignIn({ redirectUri, open }) as `oauth.userAgent`';
        throw new GangwayError('sign_in_failed', `There is no page here to sign in from. ${advice}.`);
      }
      let channel: BroadcastChannel | undefined;
      const returns = new TransformStream<string, string>();
      const [writer, reader] = [returns.writable.getWriter(), returns.readable.getReader()];
      void aborted(signal).then(() => channel?.close());
      return {
        redirectUri: absolute(options.redirectUri),
        open(url) {
          channel?.close();
          channel = channelFor(url);
          channel.addEventListener('message', ({ data }) => {
            if (typeof data !== 'string') return;
            channel?.postMessage(HEARD);
            void writer.write(data);
          });
          return (options.open ?? openPopup)(url);
        },
        nextReturn: async () => (await reader.read()).value ?? '',
        land: (landing) => channel?.postMessage(landing),
      };
    },
  };
}

/**
 * In the window that a popup sign-in returns to: hands the result to the page that began it, and
 * closes the window if it worked. Resolves to nothing if this window is no such return.
 */
export async function relaySignInReturn(): Promise<Landing | undefined> {
  const url = takeReturn();
  if (!url) return undefined;
  const channel = channelFor(url);
  const landing = await new Promise<Landing>((resolve) => {
    const message = 'No page is waiting for this sign-in any more. Begin it again.';
    const unheard = setTimeout(() => resolve({ ok: false, message, redirect: null }), RELAY_PATIENCE_MS);
    channel.addEventListener('message', ({ data }: MessageEvent<Landing | typeof HEARD | string>) => {
      if (data === HEARD) clearTimeout(unheard);
      else if (typeof data === 'object') resolve(data);
    });
    channel.postMessage(url);
  });
  channel.close();
  if (landing.redirect) location.replace(landing.redirect);
  else if (landing.ok) close();
  return landing;
}

/** Every bridge of the page is shown the return, as the first to ask may not be the one that it is for. */
let pageReturn: string | undefined;

/**
 * Signs in by leaving this page. When the page loads again at `redirectUri`, a bridge with the same
 * options and store finishes the sign-in before its first request.
 */
export function redirectSignIn(options: { redirectUri?: string } = {}): UserAgent {
  return {
    prepare: () => ({
      redirectUri: absolute(options.redirectUri),
      leavesPage: true,
      open: (url) => location.assign(url),
      nextReturn: () => new Promise(() => {}),
    }),
    returned: () => (pageReturn ??= takeReturn()),
  };
}
