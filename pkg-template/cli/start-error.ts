// Tells a client why the command cannot start, since a desktop application hides stderr.
// This also runs where the core cannot: on a Node that is too old.
import type { ErrorCode } from '../core/errors.ts';
import type { JsonRpcMessage } from '../core/types.ts';

/** How long a failure waits for the client's first request, so that there is one to answer. */
export const FIRST_REQUEST_MS = 2000;
const INTERNAL_ERROR = -32603;
/** An opening request is a few hundred bytes. */
const MOST_CHARACTERS = 1 << 20;

function requestsIn(line: string): JsonRpcMessage[] {
  try {
    const messages: (JsonRpcMessage | null)[] = [JSON.parse(line.trim())].flat();
    return messages.filter((each): each is JsonRpcMessage => Boolean(each?.method) && each?.id !== undefined);
  } catch {
    return [];
  }
}

/** Also answers the requests that came with the first. */
export function answerFirstRequest(code: ErrorCode, message: string): Promise<void> {
  const { stdin, stdout } = process;
  if (stdin.isTTY || stdin.readableDidRead) return Promise.resolve();
  const error = { code: INTERNAL_ERROR, message: `mcp-gangway: ${message}`, data: { code } };
  return new Promise((resolve) => {
    let unread = '';
    function take(text: string): void {
      const lines = (unread + text).split('\n');
      unread = lines.pop() ?? '';
      const answers = lines.flatMap(requestsIn).map(({ id }) => `${JSON.stringify({ jsonrpc: '2.0', id, error })}\n`);
      if (answers.length > 0) stdout.write(answers.join(''));
      if (answers.length > 0 || unread.length > MOST_CHARACTERS) resolve();
    }
    stdin.setEncoding('utf8').on('data', take).on('error', resolve);
    stdin.on('end', () => {
      take('\n');
      resolve();
    });
    setTimeout(resolve, FIRST_REQUEST_MS);
  });
}
