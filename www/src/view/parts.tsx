// Small pieces that several views use.
import { useSignal } from '@preact/signals';
import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { indented } from '../json.ts';

/** Laying out megabytes of text would freeze the page. */
const SHOWN_CHARACTERS = 50_000;

export const duration = (ms: number) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

export function CopyButton({ text, class: style = 'small' }: { text: string; class?: string }) {
  const outcome = useSignal('');
  async function copy(): Promise<void> {
    outcome.value = await navigator.clipboard.writeText(text).then(
      () => 'Copied.',
      () => 'The browser refused. Select the text and copy it.',
    );
  }
  return (
    <span class="copy">
      <button type="button" class={style} onClick={copy} onBlur={() => (outcome.value = '')}>
        Copy
      </button>
      <small aria-live="polite">{outcome}</small>
    </span>
  );
}

export function Text({ text, isCode }: { text: string; isCode?: boolean }) {
  const showsAll = useSignal(false);
  const isCut = text.length > SHOWN_CHARACTERS && !showsAll.value;
  return (
    <>
      <pre class={isCode ? 'code' : 'prose'}>{isCut ? text.slice(0, SHOWN_CHARACTERS) : text}</pre>
      {isCut && (
        <button type="button" onClick={() => (showsAll.value = true)}>
          Show all {text.length.toLocaleString('en')} characters
        </button>
      )}
    </>
  );
}

export function Copyable({ text, isCode = true }: { text: string; isCode?: boolean }) {
  return (
    <div class={`copyable ${isCode ? 'boxed' : ''}`}>
      <Text text={text} isCode={isCode} />
      <CopyButton text={text} />
    </div>
  );
}

export const Json = ({ value }: { value: unknown }) => <Copyable text={useMemo(() => indented(value), [value])} />;

interface DisclosureProps {
  summary: ComponentChildren;
  class?: string;
  children: ComponentChildren;
}

/** Its content is laid out only once someone asks for it, and is then brought into view. */
export function Disclosure({ summary, class: style = 'disclosure', children }: DisclosureProps) {
  const isOpen = useSignal(false);
  const details = useRef<HTMLDetailsElement>(null);
  useLayoutEffect(() => {
    if (isOpen.value) details.current?.scrollIntoView({ block: 'nearest' });
  }, [isOpen.value]);
  return (
    <details ref={details} class={style} onToggle={(event) => (isOpen.value = event.currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen.value && children}
    </details>
  );
}

/** A link to a page that a server names. Any other kind of URL is left out, since it could run code. */
export function WebLink({ url, class: style = 'button', onClick }: { url: string; class?: string; onClick?(): void }) {
  const parsed = URL.parse(url);
  if (!parsed || !/^https?:$/.test(parsed.protocol)) return null;
  return (
    <a class={style} href={parsed.href} target="_blank" rel="noreferrer" onClick={onClick}>
      Open {parsed.host}
    </a>
  );
}

export const Spinner = () => <span class="spinner" aria-hidden="true" />;

/** Modal for as long as it is rendered. `dismiss` is called on Escape. */
export function Dialog(props: { title: string; dismiss(): void; children: ComponentChildren }) {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  useLayoutEffect(() => {
    const element = dialog.current!;
    element.showModal();
    // Closing, unlike removing, hands the focus back.
    return () => element.close();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onCancel={props.dismiss}>
      <div class="stack">
        <h2 id={id}>{props.title}</h2>
        {props.children}
      </div>
    </dialog>
  );
}
