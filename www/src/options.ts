// What a person can set beside the URL.
import { type Signal, signal } from '@preact/signals';
import { defaultDrafts, type Drafts, fieldsOf } from './form/fields.ts';
import type { Target } from './worker-messages.ts';

export const OPTIONS = fieldsOf({
  properties: {
    headers: {
      type: 'array',
      items: { type: 'string' },
      title: 'Headers',
      description: 'Such as “Authorization: Bearer …”. Kept in memory, for this server only.',
    },
    clientId: {
      type: 'string',
      title: 'OAuth client ID',
      description: `For a provider without registration. Its redirect URI is ${new URL('signed-in.html', location.href)}`,
    },
    scope: { type: 'string', title: 'OAuth scopes', description: 'By default, those that the server asks for.' },
  },
});

/** Throws if a header is malformed. Its text is not repeated, as it may be a secret. */
function targetOf(url: string, options: Drafts): Target {
  const text = (name: string) => options.get(name)?.trim() ?? '';
  const headers = text('headers')
    .split('\n')
    .flatMap((line, index) => {
      if (!line.trim()) return [];
      const [, name, value] = line.match(/^\s*([^:\s]+)\s*:(.*)$/) ?? [];
      if (!name) throw new Error(`Line ${index + 1} of the headers is not of the form “Name: value”.`);
      return [[name, value!.trim()]];
    });
  return { url: url.trim(), headers: Object.fromEntries(headers), clientId: text('clientId'), scope: text('scope') };
}

/** Options hold secrets, so once they have been used they stay with that origin, whatever URL is typed next. */
export class Options {
  readonly #used = new Map<string | undefined, Signal<Drafts>>();
  readonly #unused = signal(defaultDrafts(OPTIONS));

  for(url: string): Signal<Drafts> {
    return this.#used.get(URL.parse(url)?.origin) ?? this.#unused;
  }

  use(url: string): Target {
    const drafts = this.for(url);
    const target = targetOf(url, drafts.value);
    if (drafts === this.#unused) {
      this.#used.set(new URL(url).origin, signal(drafts.value));
      this.forgetUnused();
    }
    return target;
  }

  forgetUnused(): void {
    this.#unused.value = defaultDrafts(OPTIONS);
  }
}
