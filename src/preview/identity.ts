import { hash } from 'node:crypto';
import type { Annotations, KubeObject, Metadata } from '../core/workload/objects.ts';

export const PreviewLabel = {
  /** On all that a preview makes, with its id. */
  id: 'swell/preview',
  /** On the one ConfigMap that describes a preview. */
  record: 'swell/preview-record',
} as const;

export interface PreviewName {
  namespace: string;
  deployment: string;
  name: string;
}

export interface Header {
  /** In lower case, which Istio demands. */
  name: string;
  value: string;
}

export function shortDigest(value: unknown, length: number): string {
  return hash('sha256', JSON.stringify(value)).slice(0, length);
}

export function previewId({ namespace, deployment, name }: PreviewName): string {
  return shortDigest([namespace, deployment, name], 12);
}

export function previewLabels(preview: PreviewName): Record<string, string> {
  return { [PreviewLabel.id]: previewId(preview) };
}

export function previewOf({ metadata }: KubeObject): string | undefined {
  return metadata?.labels?.[PreviewLabel.id];
}

export function nameOf({ metadata }: KubeObject): string {
  return metadata?.name ?? '';
}

/** `KIND/NAME`, or `KIND/NAMESPACE/NAME` if it is not at `home`. */
export function objectLabel({ kind = '', metadata }: KubeObject, home?: string): string {
  return [kind.toLowerCase(), ...(metadata?.namespace === home ? [] : [metadata?.namespace]), metadata?.name].join('/');
}

/** The name of what stands in for `original`. It fits a Service and a label, whose limits are the tightest. */
export function standInName(preview: PreviewName, original: string): string {
  const readable = `${original.slice(0, 32)}-preview-${preview.name.slice(0, 12)}`.replaceAll('.', '-');
  return `${readable}-${shortDigest([previewId(preview), original], 8)}`;
}

export function standInMetadata(
  preview: PreviewName,
  original: Pick<Metadata, 'name' | 'namespace'> | undefined,
  labels?: Annotations,
): Metadata {
  return {
    name: standInName(preview, original?.name ?? ''),
    namespace: original?.namespace,
    labels: { ...labels, ...previewLabels(preview) },
  };
}

/** Clients and proxies set these by themselves, so they would send strangers to the clone, or never arrive. */
const automaticHeaders =
  /^(host|connection|keep-alive|te|trailer|upgrade|via|forwarded|origin|referer|cache-control|pragma|dnt|priority|user-agent|authorization|transfer-encoding|upgrade-insecure-requests|x-real-ip|accept(-.*)?|(content|proxy|sec|x-forwarded|x-envoy)-.*)$/;

/** Takes `NAME=VALUE` or `NAME: VALUE`. Istio's names are the narrowest, and some gateways put a value between backticks. */
export function parseHeader(text: string): Header {
  const [, name, value] = /^([a-z0-9][a-z0-9-]{0,62}) *[=:] *(\w[\w.@:/+=-]{0,127})$/i.exec(text) ?? [];
  if (name === undefined || value === undefined) {
    throw new Error(
      'expected NAME=VALUE such as try=me, with letters, digits and - in the name, and also _.@:/+= in the value',
    );
  }
  if (automaticHeaders.test(name.toLowerCase()))
    throw new Error(`clients or proxies set ${name} by themselves. Choose a name of your own, such as try`);
  return { name: name.toLowerCase(), value };
}

export function formatHeader({ name, value }: Header): string {
  return `${name}=${value}`;
}
