import { Annotation, DEFAULT_SCHEDULER, FIELD_MANAGER } from './names.ts';
import type { FieldSet, WorkloadObject } from './objects.ts';

/** Every field of a workload that swell may write. */
export interface Marks {
  stamp?: string;
  record?: string;
  rollout?: string;
  scheduler: string;
  savedScheduler?: string;
  restartAt?: string;
}

const paths: Readonly<Record<keyof Marks, readonly string[]>> = {
  stamp: ['spec', 'template', 'metadata', 'annotations', Annotation.stamp],
  record: ['metadata', 'annotations', Annotation.record],
  rollout: ['metadata', 'annotations', Annotation.rollout],
  scheduler: ['spec', 'template', 'spec', 'schedulerName'],
  savedScheduler: ['metadata', 'annotations', Annotation.savedScheduler],
  restartAt: ['spec', 'restartAt'],
};
const fields = Object.keys(paths) as (keyof Marks)[];

export function marksOf({ metadata, spec }: WorkloadObject): Marks {
  return {
    stamp: spec?.template?.metadata?.annotations?.[Annotation.stamp],
    record: metadata?.annotations?.[Annotation.record],
    rollout: metadata?.annotations?.[Annotation.rollout],
    // eslint-disable-next-line @typescript-eslint/prefer-nullish-coalescing -- Kubernetes defaults an empty name too
    scheduler: spec?.template?.spec?.schedulerName || DEFAULT_SCHEDULER,
    savedScheduler: metadata?.annotations?.[Annotation.savedScheduler],
    restartAt: spec?.restartAt,
  };
}

export function sameMarks(a: Marks, b: Marks): boolean {
  return fields.every((field) => a[field] === b[field]);
}

function put(node: unknown, [step, ...rest]: readonly string[], value: unknown): unknown {
  if (step === undefined) return value;
  const copy = { ...(node as Record<string, unknown> | undefined) };
  copy[step] = put(copy[step], rest, value);
  if (copy[step] === undefined) Reflect.deleteProperty(copy, step);
  return copy;
}

function write<T>(target: T, before: Marks, after: Marks, removed: null | undefined): T {
  return fields
    .filter((field) => before[field] !== after[field])
    .reduce((node, field) => put(node, paths[field], after[field] ?? removed) as T, target);
}

/** A copy of the object with these marks. All that does not change is shared with the original. */
export function withMarks<T extends WorkloadObject>(object: T, marks: Marks): T {
  return write(object, marksOf(object), marks, undefined);
}

/** A merge patch that the API server refuses if the workload has changed, or been re-created, since it was seen. */
export function marksPatch(seen: { uid: string; resourceVersion: string; marks: Marks }, marks: Marks): object {
  return write({ metadata: { uid: seen.uid, resourceVersion: seen.resourceVersion } }, seen.marks, marks, null);
}

/** The JSON pointer to remove so that swell no longer owns `schedulerName`, if it does. */
export function schedulerOwnership({ metadata }: WorkloadObject): string | undefined {
  const index = metadata?.managedFields?.findIndex(({ manager }) => manager === FIELD_MANAGER) ?? -1;
  let node: FieldSet | undefined = metadata?.managedFields?.[index]?.fieldsV1;
  let pointer = `/metadata/managedFields/${index}/fieldsV1`;
  // Cut at the last fork: a branch left empty would mean owning the field above it.
  let cut = `/metadata/managedFields/${index}`;
  for (const step of paths.scheduler) {
    if (!node) return undefined;
    pointer += `/f:${step}`;
    if (Object.keys(node).length > 1) cut = pointer;
    node = node[`f:${step}`];
  }
  return node && cut;
}
