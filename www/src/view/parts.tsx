// Small pieces that several views use.
import { useSignal } from '@preact/signals';
import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';

/** Laying out megabytes of text would freeze the page. */
const SHOWN_CHARACTERS = 50_000;

export const duration = (ms: number) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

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

export const Json = ({ value }: { value: unknown }) => <Text text={JSON.stringify(value, null, 2)} isCode />;

/** A value that is laid out only once someone asks for it. */
export function Disclosure(props: { summary: ComponentChildren; value: unknown; class?: string }) {
  const isOpen = useSignal(false);
  return (
    <details class={props.class ?? 'disclosure'} onToggle={(event) => (isOpen.value = event.currentTarget.open)}>
      <summary>{props.summary}</summary>
      {isOpen.value && <Json value={props.value} />}
    </details>
  );
}

export function Problem({ title, error }: { title?: string; error: Error }) {
  const { code, data } = error as { code?: unknown; data?: unknown };
  return (
    <div class="problem" role="alert">
      {title && <strong>{title}</strong>}
      <p>{error.message}</p>
      {typeof code === 'number' && <Disclosure summary={`JSON-RPC error ${code}`} value={{ code, data }} />}
    </div>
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
