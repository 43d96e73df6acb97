// Sign-ins by server URL, in `sessionStorage`: they survive a reload, and end with the tab.
import { signal } from '@preact/signals';

interface Kept {
  /** The bridge's own records, which the page does not look into. */
  records: Record<string, string | undefined>;
  isSignedIn?: boolean;
}

const NAME = 'sign-ins';
const all = signal<Record<string, Kept | undefined>>(JSON.parse(sessionStorage.getItem(NAME) ?? '{}'));
all.subscribe((value) => sessionStorage.setItem(NAME, JSON.stringify(value)));

function update(url: string, change: Partial<Kept>): void {
  all.value = { ...all.value, [url]: { records: {}, ...all.value[url], ...change } };
}

export const readRecords = (url: string) => all.value[url]?.records ?? {};
export const writeRecord = (url: string, key: string, record: string | undefined) =>
  update(url, { records: { ...readRecords(url), [key]: record } });

export const isSignedIn = (url: string) => all.value[url]?.isSignedIn ?? false;
export const noteSignIn = (url: string) => update(url, { isSignedIn: true });
export const forgetRecords = (url: string) => update(url, { records: {}, isSignedIn: false });
