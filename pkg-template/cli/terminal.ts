// The terminal of `tools` and `call`, as `src/wasm/terminal.rs` imports it. No method throws.
import { load } from '../system/builtin.ts';
import { suggest } from './arguments.ts';

const CLEAR_LINE = '\r\x1b[K';

export class ShellTerminal {
  #folder: string | undefined;
  #lines: AsyncIterator<string> | undefined;
  #nextLine: Promise<IteratorResult<string>> | undefined;
  #showsProgress = false;

  /** Without a `folder`, files go to a new private one. */
  constructor(folder: string | undefined) {
    this.#folder = folder;
  }

  print(text: string): void {
    this.showProgress('');
    process.stdout.write(text);
  }

  say(text: string): void {
    this.showProgress('');
    process.stderr.write(text);
  }

  showProgress(line: string): void {
    const { stderr } = process;
    if (!(line || this.#showsProgress) || !stderr.isTTY || process.env['TERM'] === 'dumb') return;
    this.#showsProgress = line !== '';
    // A line that wraps could not be cleared.
    stderr.write(CLEAR_LINE + line.slice(0, (stderr.columns || 80) - 1));
  }

  /** The terminal itself edits the line, so Ctrl+C stays a signal. */
  async readLine(signal: AbortSignal): Promise<string | undefined> {
    this.#lines ??= load('node:readline').createInterface({ input: process.stdin })[Symbol.asyncIterator]();
    const { value } = await (this.#nextLine ??= this.#lines.next());
    // A question that was withdrawn leaves its line to the next.
    if (!signal.aborted) this.#nextLine = undefined;
    return value;
  }

  /** It does not wait before it writes, because `bytes` are a view of the core's memory. */
  async save(stem: string, extension: string, bytes: Uint8Array): Promise<string> {
    const [fs, { join }] = [load('node:fs'), load('node:path')];
    this.#folder ??= fs.mkdtempSync(join(load('node:os').tmpdir(), 'mcp-gangway-'));
    fs.mkdirSync(this.#folder, { recursive: true });
    for (let count = 1; ; count++) {
      const path = join(this.#folder, `${stem}-${count}.${extension}`);
      try {
        fs.writeFileSync(path, bytes, { flag: 'wx' });
        return path;
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
      }
    }
  }

  suggest(word: string, known: string[]): string {
    return suggest(word, known);
  }
}
