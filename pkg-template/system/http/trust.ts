// Which certificate authorities are trusted.
import type { SecureContext } from 'node:tls';
import { UNKNOWN_AUTHORITY } from '../../core/tls-errors.ts';
import { load } from '../builtin.ts';
import type { ClientCertificate } from './options.ts';

/** Node has had `getCACertificates` since 22.15. */
type Tls = typeof import('node:tls') & { getCACertificates?(kind: 'default' | 'system'): string[] };

/** Read only once some chain has needed it, because that takes as long as all the rest of the start. */
let systemAuthorities: string[] | undefined;

function runtimeAuthorities(tls: Tls): string[] {
  if (tls.getCACertificates) return tls.getCACertificates('default');
  const [fs, extra] = [load('node:fs'), process.env['NODE_EXTRA_CA_CERTS'] ?? ''];
  return tls.rootCertificates.concat(fs.existsSync(extra) ? fs.readFileSync(extra, 'utf8') : []);
}

function readSystemStore(tls: Tls): string[] {
  try {
    return tls.getCACertificates?.('system') ?? [];
  } catch {
    // Deno may lack the permission. The certificate's own error says more.
    return [];
  }
}

export class Trust {
  readonly #ca: string[];
  readonly #identity: Partial<ClientCertificate>;
  #context: SecureContext | undefined;
  #includesSystem = false;

  constructor(ca: string[], identity: ClientCertificate | undefined) {
    this.#ca = ca;
    this.#identity = identity ? { cert: identity.cert, key: identity.key } : {};
  }

  context(): SecureContext {
    if (this.#context) return this.#context;
    const tls: Tls = load('node:tls');
    const added = [...this.#ca, ...(systemAuthorities ?? [])];
    this.#includesSystem = systemAuthorities !== undefined;
    const authorities = added.length > 0 && { ca: [...new Set([...runtimeAuthorities(tls), ...added])] };
    return (this.#context = tls.createSecureContext({ ...this.#identity, ...authorities }));
  }

  /** Adds the system's store, if a handshake may have failed for want of it. Returns whether to try again. */
  widenAfter(error: NodeJS.ErrnoException): boolean {
    if (this.#includesSystem || !UNKNOWN_AUTHORITY.test(error.code ?? '')) return false;
    systemAuthorities ??= readSystemStore(load('node:tls'));
    this.#context = undefined;
    return systemAuthorities.length > 0;
  }
}
