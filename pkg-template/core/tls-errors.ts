// Why TLS failed, from the codes that Node and Bun give it. Their messages are OpenSSL's, or advise flags of their own.
import { AdvisedError } from './errors.ts';

export const CLIENT_CERTIFICATE_ADVICE = 'Give one that it accepts with {command.clientCert} and {command.clientKey}.';

/** OpenSSL's verdicts on a chain that leads to no known authority. */
export const UNKNOWN_AUTHORITY = /^UNABLE_TO_(VERIFY_LEAF_SIGNATURE|GET_ISSUER_CERT)|SELF_SIGNED_CERT/;

/** The alerts with which a peer ends a handshake over our certificate. TLS 1.2 has none for a missing one. */
const CLIENT_CERTIFICATE_ALERT = /^ERR_SSL_.*ALERT_(.*CERTIFICATE|UNKNOWN_CA|ACCESS_DENIED|HANDSHAKE_FAILURE)/;

/** The codes, what the peer did, and what to do about it. The first that matches counts. */
const CAUSES: [RegExp, string, ...string[]][] = [
  [CLIENT_CERTIFICATE_ALERT, 'refused the handshake, and may want a client certificate'],
  [
    /^CERT_HAS_EXPIRED$/,
    'has a certificate that has expired',
    "It must be renewed, unless this machine's clock is wrong.",
  ],
  [/^CERT_NOT_YET_VALID$/, 'has a certificate that is not valid yet', "Check this machine's clock."],
  [
    /^(ERR_TLS_CERT_ALTNAME_INVALID|HOSTNAME_MISMATCH)$/,
    'has a certificate for another name',
    'Use a name in its URL that the certificate lists, or have one issued for this name.',
  ],
  [
    /^DEPTH_ZERO_SELF_SIGNED_CERT$/,
    'has a self-signed certificate',
    'The runtime must be told to trust that certificate.',
    'You can add it with {command.caFile}.',
  ],
  [
    UNKNOWN_AUTHORITY,
    'has a certificate that leads to no trusted authority',
    'Either it leaves an intermediate certificate out of its chain, or the root is not trusted here.',
    'Give {command.caFile} the root certificate, and any intermediate that is left out.',
  ],
  [
    /^ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG)$/,
    'does not speak TLS on that port',
    'Check the port, or write http:// in its URL.',
  ],
  [/^ERR_SSL_(UNSUPPORTED_PROTOCOL|.*ALERT_PROTOCOL_VERSION)$/, 'has no version of TLS in common with this runtime'],
  [/CERT|^UNABLE_TO_|^(INVALID_CA|INVALID_PURPOSE|PATH_LENGTH_EXCEEDED)$/, 'has a certificate that is not acceptable'],
  [/^ERR_TLS|HANDSHAKE|^ERR_SSL_.*ALERT_(UNRECOGNIZED_NAME|NO_APPLICATION_PROTOCOL)/, 'did not complete the handshake'],
];

/** `undefined` if the code is not about setting up TLS. `proxy` names the peer, if that is not the server. */
export function tlsFailure(code: string, proxy?: string): AdvisedError | undefined {
  const cause = CAUSES.find(([pattern]) => pattern.test(code));
  if (!cause) return undefined;
  const [pattern, fault, ...advice] = cause;
  // A proxy is never shown the client certificate.
  if (pattern === CLIENT_CERTIFICATE_ALERT && !proxy) advice.push(CLIENT_CERTIFICATE_ADVICE);
  return new AdvisedError('tls_failed', `TLS failed: ${proxy ?? 'the server'} ${fault} (${code}).`, ...advice);
}
