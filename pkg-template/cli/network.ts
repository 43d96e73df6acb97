// The flags that decide how connections are made.
import { load } from '../system/builtin.ts';
import type { NetworkOptions } from '../system/socket-client.ts';
import { type Arguments, usageError } from './arguments.ts';
import { readText } from './inputs.ts';

/** TLS passes over a damaged certificate in silence, so each is parsed here first. */
function certificatesIn(path: string): string[] {
  const [, ...blocks] = readText('ca-file', path).split('-----BEGIN CERTIFICATE-----');
  if (blocks.length === 0) throw usageError(`--ca-file ${path} holds no certificate in PEM.`);
  return blocks.map((block, index) => {
    try {
      const der = Buffer.from(block.split('-----END')[0] ?? '', 'base64');
      return new (load('node:crypto').X509Certificate)(der).toString();
    } catch {
      throw usageError(`--ca-file ${path}: certificate ${index + 1} is damaged or cut short.`);
    }
  });
}

export function networkOptions(args: Arguments): NetworkOptions {
  return {
    ca: args.all('ca-file').flatMap(certificatesIn),
    connectTimeoutMs: args.duration('connect-timeout'),
    ipv4: args.has('ipv4'),
    proxyLoopback: args.has('enable-proxy'),
  };
}
