import { parseTime } from '../../lib/time.ts';
import { Annotation, DEFAULT_SCHEDULER, FIELD_MANAGER, Label } from './names.ts';
import type { FieldSet, RollingUpdate, WorkloadObject } from './objects.ts';

/** Every field of a workload that swell may write. */
export interface OwnedFields {
  stamp?: string;
  pins?: string;
  /** The label that goes with the pins. */
  pinned?: string;
  record?: string;
  rollout?: string;
  waiting?: string;
  revisions?: string;
  scheduler: string;
  savedScheduler?: string;
  restartAt?: string;
  /** Set only while a StatefulSet has the block that swell has lent it. It is always `NO_PARTITION`. */
  rollingUpdate?: RollingUpdate;
}

export const NO_PARTITION: RollingUpdate = Object.freeze({ partition: 0 });

const paths: Readonly<Record<keyof OwnedFields, readonly string[]>> = {
  stamp: ['spec', 'template', 'metadata', 'annotations', Annotation.stamp],
  pins: ['spec', 'template', 'metadata', 'annotations', Annotation.pins],
  pinned: ['spec', 'template', 'metadata', 'labels', Label.pinned],
  record: ['metadata', 'annotations', Annotation.record],
  rollout: ['metadata', 'annotations', Annotation.rollout],
  waiting: ['metadata', 'annotations', Annotation.waiting],
  revisions: ['metadata', 'annotations', Annotation.revisions],
  scheduler: ['spec', 'template', 'spec', 'schedulerName'],
  savedScheduler: ['metadata', 'annotations', Annotation.savedScheduler],
  restartAt: ['spec', 'restartAt'],
  rollingUpdate: ['spec', 'updateStrategy', 'rollingUpdate'],
};
const fields = Object.keys(paths) as (keyof OwnedFields)[];

function hasField(fieldSet: FieldSet | undefined, path: readonly string[]): boolean {
  return path.reduce((node, step) => node?.[`f:${step}`], fieldSet) !== undefined;
}

export function ownedFieldsOf({ metadata, spec }: WorkloadObject): OwnedFields {
  const ownsPartition =
    spec?.updateStrategy?.rollingUpdate?.partition === 0 &&
    metadata?.managedFields?.some(
      ({ manager, fieldsV1 }) => manager === FIELD_MANAGER && hasField(fieldsV1, [...paths.rollingUpdate, 'partition']),
    );
  return {
    stamp: spec?.template?.metadata?.annotations?.[Annotation.stamp],
    pins: spec?.template?.metadata?.annotations?.[Annotation.pins],
    pinned: spec?.template?.metadata?.labels?.[Label.pinned],
    record: metadata?.annotations?.[Annotation.record],
    rollout: metadata?.annotations?.[Annotation.rollout],
    waiting: metadata?.annotations?.[Annotation.waiting],
    revisions: metadata?.annotations?.[Annotation.revisions],
    // eslint-disable-next-line @typescript-eslint/prefer-nullish-coalescing -- Kubernetes defaults an empty name too
    scheduler: spec?.template?.spec?.schedulerName || DEFAULT_SCHEDULER,
    savedScheduler: metadata?.annotations?.[Annotation.savedScheduler],
    restartAt: spec?.restartAt,
    rollingUpdate: ownsPartition ? NO_PARTITION : undefined,
  };
}

export function sameOwnedFields(a: OwnedFields, b: OwnedFields): boolean {
  return fields.every((field) => a[field] === b[field]);
}

/** Whether the annotations that swell keeps on the workload fit in the `room` that the others leave. */
export function fits(
  { record = '', rollout = '', waiting = '', revisions = '', savedScheduler = '' }: OwnedFields,
  room: number,
): boolean {
  // The annotations' names, and what tracking a rollout adds to its state.
  const overhead = 320;
  return Buffer.byteLength(record + rollout + waiting + revisions + savedScheduler) + overhead <= room;
}

export function withoutAnnotations(owned: OwnedFields): OwnedFields {
  return { ...owned, record: undefined, rollout: undefined, waiting: undefined, revisions: undefined };
}

function put(node: unknown, [step, ...rest]: readonly string[], value: unknown): unknown {
  if (step === undefined) return value;
  const copy = { ...(node as Record<string, unknown> | undefined) };
  copy[step] = put(copy[step], rest, value);
  if (copy[step] === undefined) Reflect.deleteProperty(copy, step);
  return copy;
}

function write<T>(target: T, before: OwnedFields, after: OwnedFields, removed: null | undefined): T {
  return fields
    .filter((field) => before[field] !== after[field])
    .reduce((node, field) => put(node, paths[field], after[field] ?? removed) as T, target);
}

/** A copy of the object with these fields. All that does not change is shared with the original. */
export function withOwnedFields<T extends WorkloadObject>(object: T, owned: OwnedFields): T {
  return write(object, ownedFieldsOf(object), owned, undefined);
}

/** A merge patch that the API server refuses if the workload has changed, or been re-created, since it was seen. */
export function ownedFieldsPatch(
  seen: { uid: string; resourceVersion: string; owned: OwnedFields },
  owned: OwnedFields,
): object {
  return write({ metadata: { uid: seen.uid, resourceVersion: seen.resourceVersion } }, seen.owned, owned, null);
}

/** What `kubectl rollout undo` has written. It is the one command of kubectl's that names no field manager of its own. */
export function undoneFields({ metadata }: WorkloadObject): { time?: string; fieldsV1?: FieldSet } | undefined {
  return metadata?.managedFields?.find(
    ({ manager = '', operation, subresource }) =>
      /^(kubectl|oc)(\.exe)?$/.test(manager) && operation === 'Update' && !subresource,
  );
}

export function pinsUndoneAt(object: WorkloadObject): number | undefined {
  const entry = undoneFields(object);
  return hasField(entry?.fieldsV1, paths.pins) ? parseTime(entry?.time) : undefined;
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
