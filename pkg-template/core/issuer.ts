import { Issuer as CoreIssuer } from '../generated/gangway.js';
import { inCore } from './errors.ts';
import { optionsJson } from './options.ts';
import { load, type Platform } from './platform.ts';
import type { Issuer, IssuerOptions } from './types.ts';

/** A new RSA-2048 key in PEM. WebCrypto makes it off the thread, and several times faster than wasm. */
export async function generateKey(): Promise<string> {
  const algorithm = {
    name: 'RSASSA-PKCS1-v1_5',
    modulusLength: 2048,
    publicExponent: Uint8Array.of(1, 0, 1),
    hash: 'SHA-256',
  };
  const { privateKey } = await crypto.subtle.generateKey(algorithm, true, ['sign']);
  const der = new Uint8Array(await crypto.subtle.exportKey('pkcs8', privateKey));
  const lines = btoa(String.fromCharCode(...der)).replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN PRIVATE KEY-----\n${lines}-----END PRIVATE KEY-----\n`;
}

/** The module must have been loaded. */
export async function createCoreIssuer(options: IssuerOptions): Promise<CoreIssuer> {
  const json = optionsJson({ ...options, keys: options.keys ?? [await generateKey()] });
  return inCore(() => new CoreIssuer(json));
}

export async function createIssuer(platform: Platform, options: IssuerOptions = {}): Promise<Issuer> {
  await load(platform);
  const url = options.url ?? 'urn:mcp-gangway:issuer';
  const issuer = await createCoreIssuer({ ...options, url });
  const mint = (claims: Record<string, unknown> = {}) => {
    const json = JSON.stringify(claims);
    return inCore(() => issuer.mint(json));
  };
  return { url, mint, jwks: () => issuer.jwks(), credential: (claims) => () => mint(claims) };
}
