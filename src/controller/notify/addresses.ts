import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { proxyFor } from '../../kube/proxy.ts';
import { formatFor, formats, type Format } from './bodies.ts';

/** Where notifications go, and in what form. The URL is a secret, so no message shows it. */
export interface Address {
  url: URL;
  format: Format;
  prefix?: string;
  proxy?: string;
  /** Reloader posts once for each restart, and those who switch expect no more while all goes well. */
  skipsCompletions?: boolean;
}

/** Reads `URL`, or `FORMAT URL` for a service that its host does not give away. */
export function parseAddress(text: string): Address | undefined {
  const [, word, link = ''] = /^(?:([a-z]+)\s+)?(\S.*)$/i.exec(text.trim()) ?? [];
  const url = URL.canParse(link) ? new URL(link) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) return undefined;
  const format = word === undefined ? formatFor(url) : formats.find((one) => one === word.toLowerCase());
  return format && { url, format };
}

/** What Reloader's variables ask for, or why they have no effect. */
export function alertAddress(env: NodeJS.ProcessEnv): Address | string | undefined {
  const { ALERT_ON_RELOAD: wanted, ALERT_WEBHOOK_URL: link = '', ALERT_SINK: sink = '' } = env;
  const { ALERT_ADDITIONAL_INFO: info, ALERT_WEBHOOK_PROXY: proxy } = env;
  if (wanted !== 'true')
    return link === ''
      ? undefined
      : 'ALERT_WEBHOOK_URL has no effect, because ALERT_ON_RELOAD is not "true". See also --notify-url';
  const address = parseAddress(link);
  if (!address)
    return 'ALERT_ON_RELOAD has no effect, because ALERT_WEBHOOK_URL is no http or https URL. See also --notify-url';
  try {
    proxyFor(address.url, proxy);
  } catch {
    return "ALERT_ON_RELOAD has no effect, because ALERT_WEBHOOK_PROXY is not a proxy's URL";
  }
  const named = formats.find((one) => one === sink.trim().toLowerCase());
  const format = named ?? (address.format === 'json' ? 'text' : address.format);
  return { url: address.url, format, prefix: info ? `${info} : ` : undefined, proxy, skipsCompletions: true };
}

/**
 * The receiver of this name in a mounted Secret, or why there is none. It is read at each use, since the kubelet updates
 * the files. The name comes from a tenant, so it is compared with the folder's and never made into a path.
 */
export function namedAddress(folder: string | undefined, name: string): Address | string {
  if (folder === undefined) return 'swell runs without --notify-receivers-dir';
  try {
    const files = readdirSync(folder).filter((one) => !one.startsWith('..'));
    const file = files.find((one) => one === name) ?? files.find((one) => one.toLowerCase() === name.toLowerCase());
    if (file === undefined) return 'the administrator has named no such receiver';
    return parseAddress(readFileSync(join(folder, file), 'utf8')) ?? "the administrator's entry for it is no URL";
  } catch {
    return 'swell cannot read its receivers';
  }
}
