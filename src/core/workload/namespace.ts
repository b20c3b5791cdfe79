import { parseBoolean, splitList } from '../../lib/text.ts';
import { settingsAmong } from './annotations.ts';
import { Annotation, Label, ReloaderAnnotation, type ReloaderKeys } from './names.ts';
import type { Annotations, KubeObject } from './objects.ts';

/** What a Namespace says to swell. */
export interface NamespaceSettings {
  enabled: boolean;
  annotations: Annotations;
}

/** Nothing if it says nothing. */
export function slimNamespace(
  { metadata }: KubeObject,
  reloaderKeys: ReloaderKeys = ReloaderAnnotation,
): NamespaceSettings | undefined {
  const enabled = parseBoolean(metadata?.labels?.[Label.enabled]) === true;
  const annotations = settingsAmong(metadata?.annotations, reloaderKeys);
  return enabled || Object.keys(annotations).length > 0 ? { enabled, annotations } : undefined;
}

export const MAX_RECEIVERS = 5;

/** The names of the receivers that it picks. */
export function receiversOf({ annotations }: NamespaceSettings): string[] {
  return [...new Set(splitList(annotations[Annotation.notify]))];
}

/** Anything else may well be a URL that someone has pasted, which is a secret, and is never repeated. */
export function isReceiverName(text: string): boolean {
  return /^[\w.-]+$/.test(text);
}
