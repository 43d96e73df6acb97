// Takes a person to a sign-in page in their own browser, and listens on loopback for the return.
import type { RequestListener, ServerResponse } from 'node:http';
import type { Readable } from 'node:stream';
import escapeHtml from 'escape-html';
import { GangwayError, messageOf } from '../core/errors.ts';
import { aborted } from '../core/stores.ts';
import type { Landing, UserAgent } from '../core/types.ts';
import { listen, type Listener } from './listen.ts';

export interface BrowserOptions {
  /** The host in the redirect URI. */
  host?: string | undefined;
  /** The address to listen on. @default '127.0.0.1' */
  bindHost?: string | undefined;
  /** @default '/oauth/callback' */
  path?: string | undefined;
  /** False leaves it to the person to open the URL that is logged. */
  launch?: boolean | undefined;
}

/** For `login`: URLs that a person pastes, and what to tell them. */
export interface Terminal {
  input: Readable;
  say(text: string): void;
}

interface Return {
  url: string;
  response?: ServerResponse;
}

export function systemBrowser(options: BrowserOptions = {}): UserAgent {
  return loopbackAgent(options);
}

export function loopbackAgent(options: BrowserOptions, terminal?: Terminal): UserAgent {
  const unbracketed = (address: string) => address.replace(/^\[(.*)\]$/, '$1');
  const bindHost = unbracketed(options.bindHost || '127.0.0.1');
  const usualHost = bindHost === '::1' ? bindHost : process.platform === 'win32' ? '127.0.0.1' : 'localhost';
  const host = unbracketed(options.host || usualHost).replace(/^.*:.*$/, '[$&]');
  const path = options.path ?? '/oauth/callback';

  return {
    async prepare(ports, signal) {
      let queue!: ReadableStreamDefaultController<Return>;
      const returns = new ReadableStream<Return>({ start: (controller) => void (queue = controller) }).getReader();
      const onRequest: RequestListener = ({ method, url = '' }, response) => {
        if (method === 'GET' && url.split('?')[0] === path) queue.enqueue({ url: `http://localhost${url}`, response });
        else response.writeHead(404).end();
      };
      const listener = await listenOnFirstFree(ports, bindHost, onRequest).catch((error: unknown): Listener => {
        // A bridge that waits for this very sign-in may hold the port, and pasting needs none.
        if (!terminal) throw error;
        return { port: ports[0] ?? 0, close() {} };
      });
      void aborted(signal).then(listener.close);
      if (terminal) {
        const { createInterface } = await import('node:readline');
        createInterface({ input: terminal.input, signal }).on('line', (url) => url.trim() && queue.enqueue({ url }));
      }
      let current: Return | undefined;
      return {
        redirectUri: `http://${host}:${listener.port}${path}`,
        open(url) {
          terminal?.say('If the browser is on another machine, paste here the address that it ends up at.');
          // The URL has been logged, so a machine without a browser is no failure.
          if (options.launch !== false) launch(url).catch(() => {});
        },
        nextReturn: async () => (current = (await returns.read()).value)?.url ?? '',
        async land(landing) {
          if (current?.response) await showLanding(current.response, landing);
          else if (!landing.ok) terminal?.say(landing.message);
        },
      };
    },
  };
}

async function listenOnFirstFree(ports: number[], host: string, onRequest: RequestListener): Promise<Listener> {
  let reason = '';
  for (const port of ports) {
    try {
      return await listen(port, host, onRequest);
    } catch (error) {
      reason = messageOf(error);
    }
  }
  const advice = 'Stop the program that uses it, or give another port after the URL';
  throw new GangwayError('sign_in_failed', `The callback port ${ports.join(', ')} is not free (${reason}). ${advice}.`);
}

async function launch(url: string): Promise<void> {
  const { default: open } = await import('open');
  // Minimal Linux systems have no xdg-open to honour this variable.
  const name = process.platform === 'linux' ? process.env['BROWSER'] : undefined;
  await (name ? open(url, { app: { name } }).catch(() => open(url)) : open(url));
}

function showLanding(response: ServerResponse, { ok, message, redirect }: Landing): Promise<void> {
  const title = ok ? 'You are signed in' : 'Sign-in did not work';
  response.writeHead(redirect ? 303 : ok ? 200 : 400, {
    'cache-control': 'no-store',
    'content-security-policy': "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    'content-type': 'text/html; charset=utf-8',
    'referrer-policy': 'no-referrer',
    ...(redirect && { location: redirect }),
  });
  const style =
    ':root{color-scheme:light dark}body{font:1.1rem/1.5 system-ui;max-width:36rem;margin:20vh auto;padding:0 1rem}';
  const page = `<!doctype html><html lang="en"><title>${title}</title><style>${style}</style><h1>${title}</h1><p>${escapeHtml(message)}</p>`;
  return new Promise((resolve) => (response.closed ? resolve() : response.once('close', resolve).end(page)));
}
