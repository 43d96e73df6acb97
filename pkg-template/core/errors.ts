/** The kinds of failure. They stay the same from release to release; see `docs/limits-and-errors.md`. */
export type ErrorCode =
  | 'invalid_option'
  | 'parse_error'
  | 'invalid_request'
  | 'invalid_params'
  | 'method_not_found'
  | 'message_too_large'
  | 'too_many_calls'
  | 'tool_hidden'
  | 'connection_failed'
  | 'dns_failed'
  | 'tls_failed'
  | 'cors'
  | 'connection_lost'
  | 'timeout'
  | 'http_status'
  | 'bad_response'
  | 'redirect'
  | 'unsafe_url'
  | 'session_lost'
  | 'untranslatable'
  | 'unauthorized'
  | 'credential_failed'
  | 'sign_in_pending'
  | 'sign_in_failed'
  | 'store_failed'
  | 'server_exited'
  | 'closed'
  | 'internal';

export class GangwayError extends Error {
  override readonly name = 'GangwayError';
  readonly code: ErrorCode;
  /** The HTTP status that caused the failure, if one did. */
  readonly status: number | undefined;

  constructor(code: ErrorCode, message: string, status?: number) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

/** A failure on its way into the core, which words the `{options}` in its advice for the host at hand. */
export class AdvisedError extends GangwayError {
  readonly advice: string[];

  constructor(code: ErrorCode, message: string, ...advice: string[]) {
    super(code, message);
    this.advice = advice;
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const invalidOption = (name: string, reason: string): GangwayError =>
  new GangwayError('invalid_option', `Invalid \`${name}\`: ${reason}.`);

/** The form in which an error enters the core. `code` is for errors that have none of ours. */
export function toWire(error: unknown, code: ErrorCode): string {
  return JSON.stringify({
    code: error instanceof GangwayError ? error.code : code,
    message: messageOf(error).toWellFormed(),
    advice: error instanceof AdvisedError ? error.advice : [],
  });
}

/** The core throws its errors as JSON text. Anything else that comes out of it is a trap. */
export function fromWire(thrown: unknown): GangwayError {
  if (typeof thrown !== 'string') return new GangwayError('internal', `The core has crashed: ${messageOf(thrown)}`);
  const { code, message, status } = JSON.parse(thrown) as { code: ErrorCode; message: string; status?: number };
  return new GangwayError(code, message, status);
}

export function inCore<T>(call: () => T): T {
  try {
    return call();
  } catch (thrown) {
    throw fromWire(thrown);
  }
}
