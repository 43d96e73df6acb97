import { type Signal, signal } from '@preact/signals';

/** A signal that is kept in `sessionStorage`: it survives a reload, and ends with the tab. */
export function keptInTab<T>(name: string, initial: T): Signal<T> {
  const text = sessionStorage.getItem(name);
  const kept = signal<T>(text === null ? initial : JSON.parse(text));
  kept.subscribe((value) => sessionStorage.setItem(name, JSON.stringify(value)));
  return kept;
}
