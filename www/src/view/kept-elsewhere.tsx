// Secrets that the page holds, and that the address in the bar would not get.
import { type Entry, namesOf, type Options } from '../options.ts';
import { signedInUrls } from '../sign-ins.ts';

interface Props {
  options: Options;
  url: string | undefined;
  /** While connected, the options cannot change. */
  isActive: boolean;
  showsAll: boolean;
  signOut(url: string): void;
}

export function KeptElsewhere({ options, url, isActive, showsAll, signOut }: Props) {
  const { origin } = options;
  const others = showsAll ? options.confirmed.value.filter((entry) => entry.origin !== origin) : [];
  const names = (entry: Entry) => <b>{namesOf(entry.settings).join(', ')}</b>;
  const buttons = (entry: Entry) => (
    <>
      {origin && !isActive && (
        <button class="small" onClick={() => options.adopt(entry)}>
          Use for {origin}
        </button>
      )}
      <button class="small" onClick={() => options.forget(entry)}>
        Forget
      </button>
    </>
  );
  return (
    <ul class="kept" aria-label="Kept aside" aria-live="polite">
      {options.stranded.value.map((entry) => (
        <li class="warn">
          <span>
            {names(entry)}: entered {entry.origin ? `for ${entry.origin}` : 'without an address'}. The address has
            changed, so this is not sent anywhere.
          </span>
          {buttons(entry)}
        </li>
      ))}
      {options.dropped.value.includes(origin) && (
        <li class="warn">A reload drops headers. Enter those for {origin} again under Options.</li>
      )}
      {others.map((entry) => (
        <li>
          <span>
            {names(entry)}: kept for {entry.origin} only.
          </span>
          {buttons(entry)}
        </li>
      ))}
      {signedInUrls()
        .filter((other) => other !== url)
        .map((other) => (
          <li>
            <span>Signed in to {other}.</span>
            <button class="small" onClick={() => signOut(other)}>
              Sign out
            </button>
          </li>
        ))}
    </ul>
  );
}
