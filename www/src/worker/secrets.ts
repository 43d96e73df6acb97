// Servers quote credentials in their error pages, so what the page shows of HTTP passes through here.

const REDACTED = '[redacted]';
/** Shorter values would blank out ordinary words. */
const SHORTEST = 6;
const PUBLIC_REQUEST_HEADERS = /^(accept|content-type|last-event-id|mcp-(protocol-version|method|name|param-.*))$/;
const SECRET_FORM_FIELDS = ['code', 'code_verifier', 'refresh_token', 'client_secret'];

const headerLines = (pairs: [string, string][]) => pairs.map(([name, value]) => `${name}: ${value}`).join('\n');

export class Secrets {
  readonly #known = new Set<string>();

  /** Remembers a value, its last word as in `Bearer abc`, and the forms that they take in JSON and in a URL. */
  add(value: string): void {
    for (const secret of [value, value.split(' ').at(-1)!].filter(({ length }) => length >= SHORTEST)) {
      const quoted = JSON.stringify(secret).slice(1, -1);
      for (const form of [secret, quoted, quoted.replaceAll('/', '\\/'), encodeURIComponent(secret)]) {
        this.#known.add(form);
      }
    }
  }

  addFromForm(body: string): void {
    const form = new URLSearchParams(body);
    for (const field of SECRET_FORM_FIELDS) this.add(form.get(field) ?? '');
  }

  redact(text: string): string {
    const longestFirst = [...this.#known].sort((a, b) => b.length - a.length);
    return longestFirst.reduce((rest, secret) => rest.replaceAll(secret, REDACTED), text);
  }

  /** For text that breaks off, perhaps within a secret. */
  redactCut(text: string): string {
    const redacted = this.redact(text);
    for (const secret of this.#known) {
      const start = redacted.lastIndexOf(secret.slice(0, SHORTEST));
      if (start >= 0 && secret.startsWith(redacted.slice(start))) return redacted.slice(0, start) + REDACTED;
    }
    return redacted;
  }

  /** Any header that the protocol does not define is taken for a credential, and remembered as one. */
  showRequestHeaders(headers: Headers): string {
    const pairs = [...headers];
    for (const pair of pairs.filter(([name]) => !PUBLIC_REQUEST_HEADERS.test(name))) {
      this.add(pair[1]);
      pair[1] = REDACTED;
    }
    return headerLines(pairs);
  }

  showResponseHeaders(headers: Headers): string {
    this.add(headers.get('mcp-session-id') ?? '');
    return this.redact(headerLines([...headers]));
  }
}
