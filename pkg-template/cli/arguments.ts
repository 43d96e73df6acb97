import { parseArgs } from 'node:util';
import { closest, distance } from 'fastest-levenshtein';
import { GangwayError } from '../core/errors.ts';
import { type FlagName, FLAGS } from './flags.ts';

const SIZE_UNITS: Record<string, number> = {
  '': 1,
  b: 1,
  kb: 1e3,
  mb: 1e6,
  k: 2 ** 10,
  kib: 2 ** 10,
  m: 2 ** 20,
  mib: 2 ** 20,
};

export const usageError = (message: string): GangwayError => new GangwayError('invalid_option', message);

export function suggest(word: string, known: string[], prefix = ''): string {
  const nearest = known.find((each) => word.length > 3 && each.startsWith(word)) ?? closest(word, known);
  return nearest.startsWith(word) || distance(word, nearest) <= Math.min(3, word.length / 2)
    ? ` Did you mean ${prefix}${nearest}?`
    : '';
}

const isFlag = (name: string): name is FlagName => Object.hasOwn(FLAGS, name);

const unknownFlag = (name: string, typed: string) =>
  usageError(`Unknown flag ${typed}.${suggest(name.toLowerCase(), Object.keys(FLAGS), '--')}`);

/** A command line, with flags in any order and either form. Errors never repeat a value that may be secret. */
export class Arguments {
  readonly words: string[] = [];
  /** What follows `--`, if that is there. */
  readonly command: string[] | undefined;
  /** The flags in the order given. A switch has an empty value. */
  readonly flags: [FlagName, string][] = [];

  constructor(args: string[]) {
    const types = Object.entries(FLAGS).map(([name, { value }]) => [name, { type: value ? 'string' : 'boolean' }]);
    const options = {
      ...Object.fromEntries(types),
      help: { type: 'boolean', short: 'h' },
      version: { type: 'boolean', short: 'v' },
    };
    for (const token of parseArgs({ args, options, strict: false, tokens: true }).tokens) {
      if (token.kind === 'option-terminator') {
        this.command = args.slice(token.index + 1);
        break;
      }
      // With one dash, `-debug` would be read as five short flags.
      const word = /^-(\w[\w-]+)/.exec(args[token.index] ?? '')?.[1];
      if (token.kind === 'positional') this.words.push(token.value);
      else if (word) throw unknownFlag(word, `-${word}`);
      else this.#add(token.name, token.rawName, token.value, token.inlineValue);
    }
  }

  #add(name: string, typed: string, value: string | undefined, isInline: boolean | undefined): void {
    if (/\s/.test(typed)) throw usageError(`"${typed.split(/\s/)[0]}" and its value must be two separate arguments.`);
    if (!isFlag(name)) throw unknownFlag(name, typed);
    const { value: expected, repeats } = FLAGS[name];
    if (expected && (value === undefined || (!isInline && value.startsWith('--'))))
      throw usageError(`${typed} needs ${expected}.`);
    if (!expected && value !== undefined) throw usageError(`${typed} takes no value.`);
    if (expected && !repeats && this.has(name)) throw usageError(`${typed} is given twice.`);
    this.flags.push([name, value ?? '']);
  }

  has(name: FlagName): boolean {
    return this.all(name).length > 0;
  }

  all(name: FlagName): string[] {
    return this.flags.filter(([given]) => given === name).map(([, value]) => value);
  }

  refuse(names: FlagName[], reason: string): void {
    const given = names.find((name) => this.has(name));
    if (given) throw usageError(`--${given} ${reason}.`);
  }

  text(name: FlagName): string | undefined {
    return this.all(name)[0];
  }

  choice<const Choice extends string>(name: FlagName, choices: Choice[]): Choice | undefined {
    const text = this.text(name);
    if (text === undefined || choices.includes(text as Choice)) return text as Choice | undefined;
    throw usageError(`--${name} must be one of ${choices.join(', ')}.`);
  }

  /** A value in seconds, as milliseconds. */
  duration(name: FlagName): number | undefined {
    const text = this.text(name)?.trim();
    if (text === undefined) return undefined;
    if (!/^\d*\.?\d+$/.test(text)) throw usageError(`--${name} needs a number of seconds, not "${text}".`);
    return Math.min(Math.ceil(Number(text) * 1000), 2 ** 31 - 1);
  }

  size(name: FlagName): number | undefined {
    const text = this.text(name)?.trim();
    if (text === undefined) return undefined;
    const [, number, unit = '?'] = /^(\d*\.?\d+) *([a-z]*)$/.exec(text.toLowerCase()) ?? [];
    const bytes = Number(number) * (SIZE_UNITS[unit] ?? NaN);
    if (Number.isNaN(bytes)) throw usageError(`--${name} needs a size like 1048576 or 16MiB, not "${text}".`);
    return Math.min(Math.floor(bytes), 2 ** 32 - 1);
  }

  /** The values of a `NAME=VALUE` flag. */
  pairs(name: FlagName): [string, string][] {
    return this.all(name).map((text) => {
      const at = text.indexOf('=');
      if (at < 1) throw usageError(`--${name} needs ${FLAGS[name].value}.`);
      return [text.slice(0, at).trim(), text.slice(at + 1)];
    });
  }
}

export function parsePort(text: string, what: string): number {
  const port = /^\d+$/.test(text.trim()) ? Number(text) : 0;
  if (port < 1 || port > 65_535) throw usageError(`${what} must be a number from 1 to 65535.`);
  return port;
}
