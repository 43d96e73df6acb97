const LOOPBACK = /^(localhost|.+\.localhost|127(\.\d+){3}|\[::1\])$/;

/** Reads an address as a person types it. Without a scheme, it is HTTP on this machine and HTTPS elsewhere. */
export function parseAddress(typed: string): URL | null {
  const text = typed.trim();
  // Chromium would take the words of a sentence for a host name.
  if (/\s/.test(text)) return null;
  if (/^[a-z][a-z\d+.-]*:\/\//i.test(text)) return URL.parse(text);
  const plain = URL.parse(`http://${text}`);
  return plain && LOOPBACK.test(plain.hostname) ? plain : URL.parse(`https://${text}`);
}
