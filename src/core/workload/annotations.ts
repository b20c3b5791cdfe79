import { asObject } from '../../lib/json.ts';
import { Annotation, ReloaderAnnotation, type ReloaderKeys } from './names.ts';
import type { Annotations, KubeObject } from './objects.ts';

/** Annotations that stand where Kubernetes does not take them for any. */
export interface Stray {
  key: string;
  /** The field that has it. */
  field: string;
}

const NONE: Annotations = Object.freeze({});
const PREFIXES = /^(swell|wave\.pusher\.[a-z]+|([a-z.-]+\.)?reloader\.stakater\.[a-z]+)\//i;
const written = new Set<string>([
  Annotation.record,
  Annotation.rollout,
  Annotation.waiting,
  Annotation.revisions,
  Annotation.pins,
  Annotation.savedScheduler,
  Annotation.stamp,
]);
/** Removing it from a template would restart the pods. */
const RELOADER_MARKER = 'reloader.stakater.com/last-reloaded-from';
const strayFields = [
  'annotations',
  'metadata.labels',
  'metadata.annotation',
  'spec.annotations',
  'spec.metadata.annotations',
  'spec.template.annotations',
  'spec.template.metadata.labels',
  'spec.template.spec.annotations',
].map((field) => [field, field.split('.')] as const);
const known = new Set<string>([...Object.values(Annotation), ...Object.values(ReloaderAnnotation)]);

export function isWrittenBySwell(key: string): boolean {
  return written.has(key);
}

function isSetting(key: string, reloaderKeys: ReloaderKeys): boolean {
  if (PREFIXES.test(key)) return !written.has(key) && key !== RELOADER_MARKER;
  return reloaderKeys !== ReloaderAnnotation && Object.values(reloaderKeys).includes(key);
}

/** Those that a user has addressed to swell, Wave or Reloader, rightly or not. */
export function settingsAmong(annotations: Annotations | undefined, reloaderKeys: ReloaderKeys): Annotations {
  if (!annotations) return NONE;
  const kept = Object.entries(annotations).filter(
    ([key, value]) => typeof value === 'string' && isSetting(key, reloaderKeys),
  );
  return kept.length > 0 ? Object.fromEntries(kept) : NONE;
}

/** The API server drops most of these fields, so mostly `swell review` finds them. */
export function straysIn(object: KubeObject, reloaderKeys: ReloaderKeys): Stray[] {
  const strays: Stray[] = [];
  for (const [field, path] of strayFields) {
    let node: unknown = object;
    for (const step of path) node = asObject(node)?.[step];
    for (const key in asObject(node)) {
      // swell has labels of its own under its prefix.
      if (isSetting(key, reloaderKeys) && (!field.endsWith('labels') || known.has(key) || !PREFIXES.test(key)))
        strays.push({ key, field });
    }
  }
  return strays;
}
