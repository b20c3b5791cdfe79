import { parseBoolean, splitList } from '../../lib/text.ts';
import { Annotation, Label } from './names.ts';
import type { Annotations, KubeObject } from './objects.ts';

/** What a Namespace says to swell. */
export interface NamespaceSettings {
  enabled: boolean;
  annotations: Annotations;
}

/** Nothing if it says nothing. */
export function slimNamespace({ metadata }: KubeObject): NamespaceSettings | undefined {
  const enabled = parseBoolean(metadata?.labels?.[Label.enabled]) === true;
  const annotations = Object.entries(metadata?.annotations ?? {}).filter(([key]) => /^swell\//i.test(key));
  return enabled || annotations.length > 0 ? { enabled, annotations: Object.fromEntries(annotations) } : undefined;
}

export const MAX_RECEIVERS = 5;

/** The names of the receivers that it picks. */
export function receiversOf({ annotations }: NamespaceSettings): string[] {
  return [...new Set(splitList(annotations[Annotation.notify]))];
}
