// The proxy that the environment names, and the hosts that are exempt from it.
import { GangwayError } from '../core/errors.ts';
import { load } from './builtin.ts';
import { type Address, addressOf } from './http/tcp.ts';

const DEFAULT_PORTS = { http: 80, https: 443, socks: 1080, socks4: 1080, socks4a: 1080, socks5: 1080, socks5h: 1080 };

export interface ProxyServer extends Address {
  scheme: keyof typeof DEFAULT_PORTS;
  login: { user: string; password: string } | undefined;
  /** The environment variable that names it. */
  variable: string;
}

/** Takes the name in lower case, which wins over the upper as it does for curl. */
export const proxyVariable = (name: string): string =>
  (process.env[name] || process.env[name.toUpperCase()] || '').trim();

export const hasProxy = (): boolean =>
  Boolean(proxyVariable('http_proxy') || proxyVariable('https_proxy') || proxyVariable('all_proxy'));

/** Whether `host` is the address `entry`, or lies in that range. */
function isInRange(host: string, entry: string): boolean {
  const { BlockList, isIP } = load('node:net');
  const [network = '', prefix] = entry.split('/');
  if (isIP(host) === 0 || isIP(host) !== isIP(network)) return false;
  const [family, bits] = isIP(host) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (prefix !== undefined && !(/^\d+$/.test(prefix) && Number(prefix) <= bits)) return false;
  const range = new BlockList();
  range.addSubnet(network, Number(prefix ?? bits), family);
  return range.check(host, family);
}

function isExempt({ host, port }: Address): boolean {
  const name = host.replace(/\.$/, '');
  return proxyVariable('no_proxy')
    .toLowerCase()
    .split(/[\s,]+/)
    .some((entry) => {
      // A bare IPv6 address has colons of its own, and no port.
      const [, pattern = entry, onlyPort] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
      if (onlyPort !== undefined && Number(onlyPort) !== port) return false;
      const domain = pattern.replace(/^\*?\.|\.$|[[\]]/g, '');
      return domain === '*' || name === domain || name.endsWith(`.${domain}`) || isInRange(host, domain);
    });
}

const isScheme = (scheme: string): scheme is ProxyServer['scheme'] => Object.hasOwn(DEFAULT_PORTS, scheme);

function proxyIn(name: string): ProxyServer {
  const variable = name.toUpperCase();
  // Other tools take a proxy without a scheme as HTTP.
  const text = proxyVariable(name).replace(/^(?!\w+:\/\/)/, 'http://');
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const scheme = url?.protocol.slice(0, -1) ?? '';
  if (!url?.hostname || !isScheme(scheme)) {
    const examples = 'http://proxy.example:3128 or socks5://proxy.example:1080';
    throw new GangwayError('invalid_option', `${variable} is not a URL like ${examples}.`);
  }
  const { unescape } = load('node:querystring');
  const login = url.username ? { user: unescape(url.username), password: unescape(url.password) } : undefined;
  return { ...addressOf(url, DEFAULT_PORTS[scheme]), scheme, login, variable };
}

/** The proxy through which to reach a server, if any. */
export function proxyFor(server: Address, isSecure: boolean): ProxyServer | undefined {
  const names = isSecure ? ['https_proxy', 'http_proxy', 'all_proxy'] : ['http_proxy', 'all_proxy'];
  const name = names.find(proxyVariable);
  return name === undefined || isExempt(server) ? undefined : proxyIn(name);
}
