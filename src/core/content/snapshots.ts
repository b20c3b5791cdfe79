// What a template's pins stand for. For a pinned ConfigMap they are the truth, whatever the record says.
import { currentKey } from '../policy/hash-keys.ts';
import type { Options } from '../policy/options.ts';
import { bareReference, type Reference } from '../policy/references.ts';
import { childId, type ChildState } from '../workload/child.ts';
import { KeyDigests } from '../workload/key-digests.ts';
import { ABSENT, contentEntry, entryId, type Content, type Entry } from './entry.ts';
import { isAbsentPin, isSnapshotOf, pinOf, snapshotName, type Pins, type WantedSnapshot } from './pins.ts';
import { findMissing, selectKeys, type ResolvedReference } from './resolved-references.ts';
import type { Situation } from './situation.ts';

type Sight = Pick<Situation, 'workload' | 'children' | 'options'>;

export function snapshotsNamedBy(namespace: string, ...pins: Pins[]): Reference[] {
  const names = pins.flatMap((some) => [...some].filter((pin) => !isAbsentPin(...pin)).map(([, name]) => name));
  return [...new Set(names)].map((name) => bareReference({ kind: 'ConfigMap', namespace, name }, namespace));
}

/** The name that a snapshot of the child would have. */
export function liveSnapshotName({ reference, child }: ResolvedReference): string | undefined {
  const isKnown = typeof child === 'object' || child === 'absent';
  return reference.kind === 'ConfigMap' && isKnown ? snapshotName(reference.name, child) : undefined;
}

/** Nothing if the snapshot is gone, or does not have the content that its name stands for. */
export function readSnapshot({ workload, children }: Sight, source: string, name: string): ChildState | undefined {
  if (isAbsentPin(source, name)) return 'absent';
  const snapshot = children.get(childId({ kind: 'ConfigMap', namespace: workload.namespace, name }));
  return snapshot === 'unreadable' || isSnapshotOf(source, name, snapshot) ? snapshot : undefined;
}

/** A snapshot has none of its source's annotations or labels, so those of the source go on counting. */
function inPlaceOf({ child }: ResolvedReference, snapshot: ChildState, { reloaderKeys }: Options): ChildState {
  if (typeof snapshot === 'string') return snapshot;
  const { switches, labels } =
    typeof child === 'object' ? child : { switches: [reloaderKeys.match], labels: undefined };
  return { ...snapshot, switches, labels };
}

/** What a pod with these pins gets in place of the child. Nothing if it has no pin, or its snapshot is gone. */
export function pinnedContent(sight: Sight, pins: Pins, one: ResolvedReference): ChildState | undefined {
  const pin = pinOf(pins, one.reference.label);
  const snapshot = pin === undefined ? undefined : readSnapshot(sight, one.reference.name, pin);
  return snapshot && inPlaceOf(one, snapshot, sight.options);
}

/** The keys that a pod with these pins reads. Nothing if that is not known. */
export function pinnedKeys(sight: Sight, pins: Pins, one: ResolvedReference): KeyDigests | undefined {
  const snapshot = pinnedContent(sight, pins, one);
  if (typeof snapshot === 'object') return selectKeys(one.reference, snapshot);
  return snapshot === 'absent' ? KeyDigests.NONE : undefined;
}

export function pinnedEntry(sight: Sight, pins: Pins, one: ResolvedReference): Entry | undefined {
  const snapshot = pinnedContent(sight, pins, one);
  if (typeof snapshot !== 'object') return snapshot === 'absent' ? ABSENT : undefined;
  return contentEntry(one.reference, selectKeys(one.reference, snapshot), currentKey(sight.options.hashKeys));
}

/** The content, with the entry of each pinned ConfigMap taken from its snapshot. */
export function withPinnedEntries(
  sight: Sight,
  pins: Pins,
  resolved: readonly ResolvedReference[],
  content: Content,
): Content {
  if (pins.size === 0) return content;
  const result = new Map(content);
  for (const one of resolved) {
    const entry = one.pinned && pinnedEntry(sight, pins, one);
    if (entry) result.set(one.reference.label, entry);
  }
  return result;
}

/** Whether a pod would get something else from the child than from its snapshot. Nothing if that is not known. */
export function differsFromPin(sight: Sight, pins: Pins, one: ResolvedReference): boolean | undefined {
  const entry = pinnedEntry(sight, pins, one);
  return entry && one.entry && entryId(entry) !== entryId(one.entry);
}

/** Whether the snapshot is there, and has every key that the template requires. */
export function canStartOnPin(sight: Sight, pins: Pins, one: ResolvedReference): boolean {
  const snapshot = pinnedContent(sight, pins, one);
  return snapshot !== undefined && !findMissing(one.reference, snapshot);
}

/** Those snapshots of these pins that are not known to exist, and can be made from the live content. */
export function snapshotsToMake(sight: Sight, pins: Pins, live: readonly ResolvedReference[]): WantedSnapshot[] {
  return live.flatMap((one) => {
    const [source, name] = [one.reference.name, one.pinned ? pins.get(one.reference.name) : undefined];
    if (name === undefined || typeof one.child !== 'object') return [];
    const exists = typeof readSnapshot(sight, source, name) === 'object';
    return !exists && name === liveSnapshotName(one) ? { namespace: sight.workload.namespace, source, name } : [];
  });
}
