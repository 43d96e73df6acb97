// Failures that are the proxy's, and must not be laid on the server.
import { AdvisedError, type ErrorCode, GangwayError } from '../../core/errors.ts';
import { classify, codesOf, detailOf } from '../../core/http.ts';
import { tlsFailure } from '../../core/tls-errors.ts';
import type { ProxyServer } from '../proxy.ts';
import { authorityOf } from './tcp.ts';

export const proxyAdvice = ({ variable }: ProxyServer): string => `A proxy is set: check ${variable} and NO_PROXY.`;

/** `fault` continues "The proxy at host:port". */
export const proxyError = (code: ErrorCode, proxy: ProxyServer, fault: string): GangwayError =>
  new AdvisedError(code, `The proxy at ${authorityOf(proxy)} ${fault}.`, proxyAdvice(proxy));

export function proxyUnreachable(proxy: ProxyServer, error: unknown): GangwayError {
  const failure = tlsFailure(codesOf(error).at(-1) ?? '', `the proxy at ${authorityOf(proxy)}`);
  failure?.advice.push(`Its URL is in ${proxy.variable}.`);
  return (
    failure ?? proxyError(classify(error, 'connection_failed').code, proxy, `cannot be reached (${detailOf(error)})`)
  );
}

/** A failed connection is tried again, and a wrong password must not be: proxies lock accounts. */
export function loginRefused(proxy: ProxyServer, evidence: string): GangwayError {
  const [fault, verb] = proxy.login ? ['refused the password given', 'Check the'] : ['wants a login', 'Put a'];
  const advice = `${verb} user name and password in ${proxy.variable}, as user:password@host and percent-encoded.`;
  return new GangwayError('credential_failed', `The proxy at ${authorityOf(proxy)} ${fault} (${evidence}). ${advice}`);
}

export function loginUnsupported(proxy: ProxyServer, methods: string): GangwayError {
  const fault = `The proxy at ${authorityOf(proxy)} takes only a kind of login that is not supported (${methods}).`;
  const advice = `Point ${proxy.variable} at a local relay that can log in to it, or add the server's host to NO_PROXY.`;
  return new GangwayError('credential_failed', `${fault} ${advice}`);
}
