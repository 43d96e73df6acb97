// Command lines as they may be shown. Only what is known to be harmless is.

const MASK = '***';
const HARMLESS_VALUE = /^--(transport|protocol|ignore-tool|host|callback-path|header-file|[\w-]+-(timeout|interval))$/;
const onlyVariables = (text: string) => /^(bearer |basic |\$\{[\w:]+\}|\s)*$/i.test(text);

function maskedUrl(text: string): string {
  const { origin, pathname, search } = new URL(text);
  const path = pathname.replace(/[^/]+/g, (segment) => (/^(mcp|sse|api|v\d{1,2})$/.test(segment) ? segment : MASK));
  return origin + path + (search && `?${MASK}`);
}

export function maskedArguments(args: string[]): string[] {
  return args.map((word, index) => {
    const flag = args[index - 1] ?? '';
    if (/^--[a-z\d-]+$/.test(word) || HARMLESS_VALUE.test(flag) || onlyVariables(word)) return word;
    if (flag === '--header') return word.replace(/(?<=:).*/s, (value) => (onlyVariables(value) ? value : ` ${MASK}`));
    if (/^https?:\/\//.test(word) && URL.canParse(word)) return maskedUrl(word);
    return index === 1 && /^\d{1,5}$/.test(word) ? word : MASK;
  });
}

/** A registry's address may hold a password. */
export const maskedLauncher = (words: string[]): string[] => words.map((word) => word.replace(/\w+:\/\/.*/s, MASK));
