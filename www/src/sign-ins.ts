// Sign-ins by server URL.
import { keptInTab } from './tab-storage.ts';

interface Kept {
  /** The bridge's own records, which the page does not look into. */
  records: Record<string, string | undefined>;
  isSignedIn?: boolean;
}

const all = keptInTab<Record<string, Kept | undefined>>('sign-ins', {});
const signOuts = new Map<string, number>();

export const signedInUrls = () => Object.keys(all.value).filter((url) => all.value[url]?.isSignedIn);

export function forgetSignIn(url: string): void {
  signOuts.set(url, (signOuts.get(url) ?? 0) + 1);
  all.value = { ...all.value, [url]: undefined };
}

/** One worker's access to a server's sign-in. It ends at a sign-out, so that a late write brings no token back. */
export function openSignIn(url: string) {
  const opened = signOuts.get(url);
  const current = (): Kept => all.peek()[url] ?? { records: {} };
  function update(change: Partial<Kept>): void {
    if (signOuts.get(url) === opened) all.value = { ...all.peek(), [url]: { ...current(), ...change } };
  }
  return {
    records: current().records,
    write: (key: string, record: string | undefined) => update({ records: { ...current().records, [key]: record } }),
    noteSignedIn: () => update({ isSignedIn: true }),
  };
}
