import type { Code, Thrown } from '../generated/twins.ts';

/** The kinds of failure. They stay the same from release to release; see `docs/limits-and-errors.md`. */
export type ErrorCode = Code;

export class GangwayError extends Error {
  override readonly name = 'GangwayError';
  readonly code: ErrorCode;
  /** The HTTP status that caused the failure, if one did. */
  readonly status: number | undefined;
  /** The option whose value is at fault, such as `oauth.scope`, whatever `optionNames` calls it. */
  readonly option: string | undefined;

  constructor(code: ErrorCode, message: string, status?: number, option?: string) {
    super(message);
    this.code = code;
    this.status = status;
    this.option = option;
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

/** It never throws, whatever was thrown: the core calls it. */
export function messageOf(error: unknown): string {
  try {
    return String(error instanceof Error ? error.message : error);
  } catch {
    return 'something that is not an error was thrown';
  }
}

/** `name` is what the user calls the option. */
export const invalidOption = (option: string, reason: string, name = `\`${option}\``): GangwayError =>
  new GangwayError('invalid_option', `Invalid ${name}: ${reason}.`, undefined, option);

/** The form in which an error enters the core. `code` is for errors that have none of ours. */
export function toWire(error: unknown, code: ErrorCode): { code: ErrorCode; message: string; advice: string[] } {
  return {
    code: error instanceof GangwayError ? error.code : code,
    message: messageOf(error),
    advice: error instanceof AdvisedError ? error.advice : [],
  };
}

/** The core throws its errors as plain objects. Anything else that comes out of it is a trap. */
export const isTrap = (thrown: unknown): boolean => Object.getPrototypeOf(thrown ?? 0) !== Object.prototype;

export function fromWire(thrown: unknown): GangwayError {
  if (thrown instanceof GangwayError) return thrown;
  if (isTrap(thrown)) return new GangwayError('internal', `The core has crashed: ${messageOf(thrown)}`);
  const { code, message, status, option } = thrown as Thrown;
  return new GangwayError(code, message, status, option);
}

export function inCore<T>(call: () => T): T {
  try {
    return call();
  } catch (thrown) {
    throw fromWire(thrown);
  }
}
