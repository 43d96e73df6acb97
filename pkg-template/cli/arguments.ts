import { parseArgs } from 'node:util';
import { closest, distance } from 'fastest-levenshtein';
import { GangwayError } from '../core/errors.ts';
import { type FlagName, FLAGS } from './flags.ts';
import { expand } from './variables.ts';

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

export interface Choices<Choice extends string> {
  names: Choice[];
  /** Keyed by their letters alone, in lower case. */
  synonyms?: Record<string, Choice>;
}

/** `what` names the flag or field in an error. */
export function choose<Choice extends string>(what: string, text: string, { names, synonyms = {} }: Choices<Choice>) {
  const lettersOf = (word: string) => word.toLowerCase().replace(/[\s_+-]/g, '');
  const known = new Map([...names.map((each) => [lettersOf(each), each] as const), ...Object.entries(synonyms)]);
  const chosen = known.get(lettersOf(text));
  if (!chosen) throw usageError(`${what} must be one of ${names.join(', ')}.`);
  return chosen;
}

const isFlag = (name: string): name is FlagName => Object.hasOwn(FLAGS, name);

function unknownFlag(name: string, typed: string): GangwayError {
  const advice =
    name === 'y'
      ? " It is npx's: remove it, and the package's name after it."
      : suggest(name.toLowerCase(), Object.keys(FLAGS), '--');
  return usageError(`Unknown flag ${typed}.${advice}`);
}

/** A shell expands the first, a tool's arguments are data, and the others are expanded once they have been taken apart. */
const EXPANDED_ELSEWHERE: FlagName[] = [
  'header-command',
  'args',
  'header',
  'static-oauth-client-info',
  'static-oauth-client-metadata',
];
/** These name a variable. Its value in place of its name is a secret that an error might repeat. */
const namesVariable = (name: FlagName) => name.endsWith('-env');
/** For these an empty value says something, or must not pass unnoticed. */
const KEPT_WHEN_EMPTY: FlagName[] = [
  'resource',
  'scope',
  'tools',
  'path',
  'header-command',
  'config',
  'file',
  'args',
  'expect',
];

/** The subcommands whose next word may begin a server's command. After `call` it is a tool's name. */
const STARTS_SERVER = ['run', 'check', 'tools'];
export const isConfigFlag = (word: string): boolean => /^--config(=|$)/.test(word);
const ADDRESS = /^(https?:|\w+:\/\/|\$\{|localhost\b|[\w.-]+:\d|\w[\w.-]*\.(?!(exe|cmd|bat|sh|[cm]?js|py)$)\w+(\/|$))/i;

/** A command line, with flags in any order and either form. Errors never repeat a value that may be secret. */
export class Arguments {
  readonly words: string[] = [];
  /** A server's command, if one is there. */
  readonly command: string[] | undefined;
  /** The flags in the order given. A switch has an empty value. */
  readonly flags: [FlagName, string][] = [];
  readonly #consulted = new Set<FlagName>();
  readonly #empty: FlagName[] = [];

  constructor(args: string[]) {
    const types = Object.entries(FLAGS).map(([name, { value }]) => [name, { type: value ? 'string' : 'boolean' }]);
    const options = {
      ...Object.fromEntries(types),
      help: { type: 'boolean', short: 'h' },
      version: { type: 'boolean', short: 'v' },
    };
    let afterSwitch = -1;
    const namesServers = args.some(isConfigFlag);
    for (const token of parseArgs({ args, options, strict: false, tokens: true }).tokens) {
      if (token.kind === 'option-terminator') {
        this.command = args.slice(token.index + 1);
        break;
      }
      if (token.kind === 'option') {
        // With one dash, `-debug` would be read as five short flags.
        const word = /^-(\w[\w-]+)/.exec(args[token.index] ?? '')?.[1];
        if (word) throw unknownFlag(word, `-${word}`);
        const name = token.name === 'y' && this.words[0] === 'migrate' ? 'yes' : token.name;
        this.#add(name, token.rawName, token.value, token.inlineValue);
        if (token.value === undefined) afterSwitch = token.index + 1;
      } else if (!namesServers && this.#isCommand(args.slice(token.index))) {
        this.command = args.slice(token.index);
        break;
      } else {
        // Templates leave empty arguments and "--debug true" behind, and mcp-remote passes over both.
        const isFiller = token.value.trim() === '' || (token.value === 'true' && token.index === afterSwitch);
        if (!isFiller) this.words.push(token.value);
      }
    }
  }

  /** PowerShell swallows the first `--`, so a server's command is also known without it. */
  #isCommand([program = '', ...rest]: string[]): boolean {
    if (this.words.length !== 1 || !STARTS_SERVER.includes(this.words[0] ?? '') || !program) return false;
    // A `--` that is the command's own has flags after it, as in `npm start -- --quiet`.
    const isOurDashesAhead = rest.includes('--') && !rest[rest.indexOf('--') + 1]?.startsWith('-');
    return !ADDRESS.test(program) && !isOurDashesAhead;
  }

  #add(name: string, typed: string, given: string | undefined, isInline: boolean | undefined): void {
    if (/\s/.test(typed)) throw usageError(`"${typed.split(/\s/)[0]}" and its value must be two separate arguments.`);
    if (!isFlag(name)) throw unknownFlag(name, typed);
    const { value: expected, repeats } = FLAGS[name];
    if (!expected) {
      if (given !== undefined) throw usageError(`${typed} takes no value.`);
      return void this.flags.push([name, '']);
    }
    if (given === undefined || (!isInline && given.startsWith('--'))) throw usageError(`${typed} needs ${expected}.`);
    const value = EXPANDED_ELSEWHERE.includes(name) || namesVariable(name) ? given : expand(typed, given);
    if (value.trim() === '' && !KEPT_WHEN_EMPTY.includes(name)) return void this.#empty.push(name);
    if (!repeats && this.flags.some(([earlier, its]) => earlier === name && its !== value))
      throw usageError(`${typed} is given twice.`);
    this.flags.push([name, value]);
  }

  has(name: FlagName): boolean {
    return this.all(name).length > 0;
  }

  all(name: FlagName): string[] {
    return this.inOrder([name]).map(([, value]) => value);
  }

  inOrder(names: FlagName[]): [FlagName, string][] {
    for (const name of names) this.#consulted.add(name);
    return this.flags.filter(([given]) => names.includes(given));
  }

  refuse(names: FlagName[], reason: string): void {
    const given = this.flags.find(([name]) => names.includes(name));
    if (given) throw usageError(`--${given[0]} ${reason}.`);
  }

  /** A sentence for each flag that was empty, or that nothing has asked for so far. */
  ignored(): string[] {
    const unused = new Set(this.flags.map(([name]) => name).filter((name) => !this.#consulted.has(name)));
    return [
      ...this.#empty.map((name) => `--${name} is empty, and is left out.`),
      ...[...unused].map((name) => `--${name} has no effect with these arguments.`),
    ];
  }

  text(name: FlagName): string | undefined {
    return this.all(name)[0];
  }

  choice<const Choice extends string>(name: FlagName, choices: Choices<Choice>): Choice | undefined {
    const text = this.text(name);
    return text === undefined ? undefined : choose(`--${name}`, text, choices);
  }

  /** Takes on the flags that it does not have itself, and more of those that repeat. */
  inherit(flags: Arguments['flags']): void {
    const own = this.flags.map(([name]) => name);
    this.flags.push(...flags.filter(([name]) => FLAGS[name].repeats || !own.includes(name)));
    for (const [name] of flags) this.#consulted.add(name);
  }

  /** A value in seconds, as milliseconds. */
  duration(name: FlagName): number | undefined {
    const text = this.text(name)?.trim();
    if (text === undefined) return undefined;
    if (!/^\d*\.?\d+(e\d+)?s?$/.test(text)) throw usageError(`--${name} needs a number of seconds, not "${text}".`);
    return Math.min(Math.ceil(Number.parseFloat(text) * 1000), 2 ** 31 - 1);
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

/** The subcommand or URL of a command line, even one that does not parse. */
export function firstWordOf(args: string[]): string | undefined {
  const takesValue = (word = '') => word.startsWith('--') && FLAGS[word.slice(2) as FlagName]?.value;
  return args.find((word, index) => !word.startsWith('-') && !takesValue(args[index - 1]));
}

export function parsePort(text: string, what: string): number {
  const port = /^\d+$/.test(text.trim()) ? Number(text) : 0;
  if (port < 1 || port > 65_535) throw usageError(`${what} must be a number from 1 to 65535.`);
  return port;
}
