import type { LiveExchange } from '../failures.ts';
import { Copyable } from './parts.tsx';

const NO_RESPONSE = {
  unreachable: 'No response: the server could not be reached.',
  hidden: 'No response: the server is up, but the browser hid its answer or the connection broke.',
};

export function ExchangeText({ exchange }: { exchange: LiveExchange }) {
  const { method, url, requestHeaders, status, responseHeaders, body } = exchange.value;
  const outcome = typeof status === 'number' ? `HTTP ${status || 'redirect'}` : NO_RESPONSE[status];
  const parts = [`${method} ${url}\n${requestHeaders}`.trim(), `${outcome}\n${responseHeaders}`.trim(), body];
  return <Copyable text={parts.filter(Boolean).join('\n\n')} />;
}
