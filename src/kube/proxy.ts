// Which proxy a request goes through, by the rules of Go's net/http, and so of kubectl.
// The usual library, proxy-from-env, knows no CIDR ranges, and a cluster's NO_PROXY nearly always has one.
import http from 'node:http';
import https from 'node:https';
import { BlockList, isIP } from 'node:net';
import { domainToASCII } from 'node:url';

export interface Proxy {
  url: URL;
  /** Where it was set, for messages. */
  source: string;
}

export function bareHost({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}

function inRange(host: string, address: string, bits?: number): boolean {
  const family = (ip: string): 'ipv4' | 'ipv6' => (isIP(ip) === 4 ? 'ipv4' : 'ipv6');
  const width = isIP(address) === 4 ? 32 : 128;
  if (!isIP(host) || !isIP(address) || (bits ?? 0) > width) return false;
  const range = new BlockList();
  range.addSubnet(address, bits ?? width, family(address));
  return range.check(host, family(host));
}

function exempts(entry: string, host: string, port: number): boolean {
  if (entry === '*') return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return inRange(host, network, Number(bits));
  const [, bracketed, plain, onlyPort] = /^(?:\[(.*)\]|([^:]*)):(\d*)$/.exec(entry) ?? [];
  const name = bracketed ?? plain ?? entry;
  if (onlyPort && Number(onlyPort) !== port) return false;
  if (isIP(name) || isIP(host)) return inRange(host, name);
  const domain = domainToASCII(name.replace(/^\*?\./, ''));
  // With a leading dot, it stands for the subdomains alone.
  return domain !== '' && (host.endsWith(`.${domain}`) || (host === domain && !/^\*?\./.test(name)));
}

function parseProxy(text: string, source: string): Proxy {
  const whole = text.includes('://') ? text.trim() : `http://${text.trim()}`;
  // The value is not shown, since it may hold a password.
  if (!/^(https?|socks5h?):\/\/./i.test(whole) || !URL.canParse(whole))
    throw new Error(`${source} is not a proxy's URL: write it as http://HOST:PORT, or with https or socks5`);
  return { url: new URL(whole), source };
}

/** A kubeconfig's `proxy-url` holds for every address, whatever the environment says. */
export function proxyFor(target: URL, proxyUrl?: string, env = process.env): Proxy | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, "the kubeconfig's proxy-url");
  const setAs = (name: string): string => (env[name] ? name : name.toLowerCase());
  const source = setAs(target.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const value = env[source];
  if (!value) return undefined;
  const exempt = ['127.0.0.0/8', '::1', ...(env[setAs('NO_PROXY')] ?? '').toLowerCase().split(',')];
  const host = bareHost(target);
  const port = Number(target.port) || (target.protocol === 'https:' ? 443 : 80);
  if (host === 'localhost' || exempt.some((entry) => exempts(entry.trim(), host, port))) return undefined;
  return parseProxy(value, source);
}

/** The code for proxies is loaded only when there is one. */
export async function agentFor(target: URL, options: https.AgentOptions, proxyUrl?: string): Promise<http.Agent> {
  const proxy = proxyFor(target, proxyUrl);
  if (proxy) return (await import('./proxy-agents.ts')).proxyAgent(proxy, target, options);
  return target.protocol === 'https:' ? new https.Agent(options) : new http.Agent(options);
}
