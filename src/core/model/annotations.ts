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
  const kept = Object.entries(annotations ?? NONE).filter(
    ([key, value]) => typeof value === 'string' && isSetting(key, reloaderKeys),
  );
  return kept.length > 0 ? Object.fromEntries(kept) : NONE;
}

/** The API server drops most of these fields, so mostly `swell review` finds them. */
export function straysIn(object: KubeObject, reloaderKeys: ReloaderKeys): Stray[] {
  return strayFields.flatMap(([field, path]) =>
    Object.keys(asObject(path.reduce<unknown>((node, step) => asObject(node)?.[step], object)) ?? NONE)
      // swell has labels of its own under its prefix.
      .filter(
        (key) => isSetting(key, reloaderKeys) && (!field.endsWith('labels') || known.has(key) || !PREFIXES.test(key)),
      )
      .map((key) => ({ key, field })),
  );
}
