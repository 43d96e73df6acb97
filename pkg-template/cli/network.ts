// The flags that decide how connections are made.
import type { KeyObject, X509Certificate } from 'node:crypto';
import { messageOf } from '../core/errors.ts';
import { load } from '../system/builtin.ts';
import type { ClientCertificate, NetworkOptions } from '../system/http/options.ts';
import { type Arguments, usageError } from './arguments.ts';
import type { FlagName } from './flags.ts';
import { readText } from './inputs.ts';

/** DER begins with a SEQUENCE and its length, as no text does. */
const isDer = (bytes: Buffer) => bytes[0] === 0x30 && ((bytes[1] ?? 0) > 0x80 || bytes[1] === bytes.length - 2);

/** The DER in a file: the whole of it, or each PEM block whose label matches. */
function derIn(flag: FlagName, path: string, label: RegExp): Buffer[] {
  let bytes: Buffer;
  try {
    bytes = load('node:fs').readFileSync(path);
  } catch (error) {
    throw usageError(`--${flag} cannot read ${path}: ${messageOf(error)}.`);
  }
  if (isDer(bytes)) return [bytes];
  const blocks = readText(flag, path).matchAll(/-----BEGIN ([A-Z\d ]+)-----([^]*?)(?=-----|$)/g);
  return [...blocks].flatMap(([, name = '', base64 = '']) => (label.test(name) ? [Buffer.from(base64, 'base64')] : []));
}

/** TLS passes over a damaged certificate in silence, so each is parsed here first. */
function certificatesIn(flag: FlagName, path: string): [X509Certificate, ...X509Certificate[]] {
  const [first, ...rest] = derIn(flag, path, /^CERTIFICATE$/).map((der, index) => {
    try {
      return new (load('node:crypto').X509Certificate)(der);
    } catch {
      const bundles = 'A .p12, .pfx or .p7b bundle must be converted to PEM first, with openssl pkcs12 or pkcs7';
      throw usageError(`--${flag} ${path}: certificate ${index + 1} is damaged or cut short. ${bundles}.`);
    }
  });
  if (!first) throw usageError(`--${flag} ${path} holds no certificate in PEM or DER.`);
  return [first, ...rest];
}

function privateKeyIn(flag: FlagName, path: string): KeyObject {
  const [key] = derIn(flag, path, /PRIVATE KEY$/);
  if (!key) throw usageError(`--${flag} ${path} holds no private key. Name the key's file with --client-key.`);
  for (const type of ['pkcs8', 'pkcs1', 'sec1'] as const) {
    try {
      return load('node:crypto').createPrivateKey({ key, format: 'der', type });
    } catch {
      // It may be of the next type.
    }
  }
  throw usageError(`--${flag} ${path}: the key is damaged, or has a passphrase, which openssl pkey can take off.`);
}

function clientCertificate(args: Arguments, url: string): ClientCertificate | undefined {
  const [certPath, keyPath] = [args.text('client-cert'), args.text('client-key')];
  if (certPath === undefined) {
    args.refuse(['client-key'], 'needs --client-cert');
    return undefined;
  }
  if (!URL.canParse(url) || new URL(url).protocol !== 'https:') throw usageError('--client-cert needs an https URL.');
  const chain = certificatesIn('client-cert', certPath);
  const key = keyPath === undefined ? privateKeyIn('client-cert', certPath) : privateKeyIn('client-key', keyPath);
  // TLS takes the first for ours, and exports do not always put it there.
  const own = chain.find((each) => each.checkPrivateKey(key));
  if (!own) throw usageError(`The key does not belong to the certificate in ${certPath}.`);
  const cert = [...new Set([own, ...chain])].join('');
  return { origin: new URL(url).origin, cert, key: key.export({ format: 'pem', type: 'pkcs8' }).toString() };
}

export function networkOptions(args: Arguments, url: string): NetworkOptions {
  return {
    ca: args.all('ca-file').flatMap((path) => certificatesIn('ca-file', path).map(String)),
    clientCertificate: clientCertificate(args, url),
    connectTimeoutMs: args.duration('connect-timeout'),
    http1Only: args.has('disable-http2'),
    ipv4: args.has('ipv4'),
    proxyLoopback: args.has('enable-proxy'),
  };
}
