// Which snapshots a pod template names. For a pinned ConfigMap, the pins on the template are the truth.

import { listSome } from '../../lib/text.ts';
import { childId, childLabel, type ChildState } from '../workload/child.ts';
import type { Notice } from '../workload/names.ts';
import { workloadLabel } from '../workload/workload.ts';
import type { Options } from '../policy/options.ts';
import { findMissing, selectKeys, type ResolvedReference } from '../content/resolved-references.ts';
import { currentKey } from '../policy/hash-keys.ts';
import { isAbsentPin, isSnapshotOf, parsePins, snapshotName, type Pins, type WantedSnapshot } from '../content/pins.ts';
import { ABSENT, contentEntry, formatEntry, type ConfigRecord, type RecordEntry } from '../state/record.ts';
import type { DecisionContext, Inputs, PartialDecision } from './context.ts';
import { isWrittenDown, type Situation } from './decision.ts';

function sourceOf(label: string): string {
  return label.startsWith('configmap/') ? label.slice('configmap/'.length) : '';
}

export function isPinned({ pins }: Pick<Inputs, 'pins'>, label: string): boolean {
  return pins.has(sourceOf(label));
}

export function pinOf({ pins }: Pick<Inputs, 'pins'>, label: string): string | undefined {
  return pins.get(sourceOf(label));
}

/** The name that a snapshot of the child would have. */
export function liveSnapshotName({ reference, child }: ResolvedReference): string | undefined {
  const isKnown = typeof child === 'object' || child === 'absent';
  return reference.kind === 'ConfigMap' && isKnown ? snapshotName(reference.name, child) : undefined;
}

/** What each pin stands for, by label. A snapshot that is gone, or is not what its name says, is left out. */
export function frozenContent({ workload: { namespace }, children }: Situation, pins: Pins): Map<string, ChildState> {
  const frozen = new Map<string, ChildState>();
  for (const [source, name] of pins) {
    const snapshot = children.get(childId({ kind: 'ConfigMap', namespace, name }));
    const label = childLabel({ kind: 'ConfigMap', namespace, name: source }, namespace);
    if (isAbsentPin(source, name)) frozen.set(label, 'absent');
    else if (snapshot === 'unreadable' || isSnapshotOf(source, name, snapshot)) frozen.set(label, snapshot);
  }
  return frozen;
}

/** The snapshot in place of the live content. It has none of the source's annotations or labels, so the source's still count. */
export function standIn({ child }: ResolvedReference, snapshot: ChildState, { reloaderKeys }: Options): ChildState {
  if (typeof snapshot === 'string') return snapshot;
  const { switches, labels } =
    typeof child === 'object' ? child : { switches: [reloaderKeys.match], labels: undefined };
  return { ...snapshot, switches, labels };
}

function entryOfSnapshot(
  { options, frozen }: Pick<Inputs, 'options' | 'frozen'>,
  one: ResolvedReference,
): RecordEntry | undefined {
  const snapshot = standIn(one, frozen.get(one.reference.label) ?? 'unreadable', options);
  if (typeof snapshot === 'string') return snapshot === 'absent' ? ABSENT : undefined;
  return contentEntry(one.reference, selectKeys(one.reference, snapshot), currentKey(options.hashKeys));
}

/** The record with what the pins stand for, whatever someone else's write has done to either. */
export function recordByPins(inputs: Inputs): ConfigRecord | undefined {
  const { record, resolved, frozen, carriedBy } = inputs;
  if (!record || carriedBy || frozen.size === 0) return record;
  const children = new Map(record.children);
  for (const one of resolved) {
    const entry = one.pinned && entryOfSnapshot(inputs, one);
    if (entry) children.set(one.reference.label, entry);
  }
  return { ...record, children };
}

/** Whether a pod would get something else from the child than from its snapshot. Nothing if that is not known. */
export function differsFromPin(inputs: Inputs, one: ResolvedReference): boolean | undefined {
  const entry = entryOfSnapshot(inputs, one);
  return entry && one.entry && formatEntry(entry) !== formatEntry(one.entry);
}

function nextPin(context: DecisionContext, one: ResolvedReference): string | undefined {
  const { label } = one.reference;
  const [pin, snapshot] = [pinOf(context, label), context.frozen.get(label)];
  if (one.child === 'unreadable' || snapshot === 'unreadable') return pin ?? liveSnapshotName(one);
  const serves = snapshot !== undefined && !findMissing(one.reference, snapshot);
  // Pods can still start from the old snapshot. From one that lacks what they need, they never could.
  if (one.missing) return serves ? pin : undefined;
  // A key that is not read is no reason for another snapshot, which would be another template.
  const stays = snapshot
    ? serves && !differsFromPin(context, one)
    : !context.carriedBy && !context.changes.some((change) => change.label === label);
  return stays && pin !== undefined ? pin : liveSnapshotName(one);
}

/** The pins for pods that start on the next content. */
export function nextPins(context: DecisionContext): Map<string, string> {
  const pins = new Map<string, string>();
  for (const one of context.resolved) {
    const pin = one.pinned ? nextPin(context, one) : undefined;
    if (pin !== undefined) pins.set(one.reference.name, pin);
  }
  return pins;
}

/** Those of a template's snapshots that are not known to exist, and can be made from the live content. */
export function snapshotsToMake(
  { workload: { namespace }, live, children }: DecisionContext,
  pins: string | undefined,
): WantedSnapshot[] {
  const named = parsePins(pins);
  return live.resolved.flatMap((one) => {
    const [source, name] = [one.reference.name, one.pinned ? named.get(one.reference.name) : undefined];
    if (name === undefined || typeof one.child !== 'object') return [];
    const exists = isSnapshotOf(source, name, children.get(childId({ kind: 'ConfigMap', namespace, name })));
    return !exists && name === liveSnapshotName(one) ? { namespace, source, name } : [];
  });
}

/** Why the pins have to change although no content has. */
export function describePinChange(
  { pins, policy }: DecisionContext,
  next: Pins,
): { cause: string; children: string[] } {
  const sources = [...new Set([...pins.keys(), ...next.keys()])].filter(
    (source) => pins.get(source) !== next.get(source),
  );
  const children = sources.sort().map((source) => `configmap/${source}`);
  const cause = !policy.pinned
    ? 'pinning is turned off'
    : pins.size === 0
      ? 'pinning is turned on'
      : `the pins of ${listSome(children)} change`;
  return { cause, children };
}

function goneNotices({ live, pins, frozen, workload }: DecisionContext): Notice[] {
  const gone = live.resolved.filter((one) => {
    const pin = one.pinned ? pins.get(one.reference.name) : undefined;
    return pin !== undefined && !frozen.has(one.reference.label) && pin !== liveSnapshotName(one);
  });
  if (gone.length === 0) return [];
  const names = listSome(gone.map(({ reference }) => pins.get(reference.name) ?? ''));
  const message = `The snapshot ${names} is gone, and its source no longer has that content. New pods get the live content, and a container of an old pod may not restart. Once the live content is right, run: kubectl rollout restart -n ${workload.namespace} ${workloadLabel(workload)}`;
  return [{ reason: 'SnapshotMissing', message }];
}

/** Warns of snapshots that are gone, and of pods that were admitted without theirs. */
export function withPinWarnings(context: DecisionContext, decision: PartialDecision): PartialDecision {
  const { missedPods = [], live, workload, pins } = context;
  if (pins.size === 0) return decision;
  const notices = [...(decision.notices ?? []), ...goneNotices(context)];
  if (missedPods.length === 0) return { ...decision, notices };

  const names = missedPods.toSorted();
  const differing = live.changes.filter(({ label }) => isPinned(context, label)).map(({ label }) => label);
  // A rollout that is about to start replaces them anyway.
  const isStale = differing.length > 0 && decision.wait !== undefined && isWrittenDown(decision.wait.cause);
  const what = `${listSome(names)} missed ${names.length > 1 ? 'their' : 'its'} pins and read${names.length > 1 ? '' : 's'} the live content`;
  const reason = `${what}, which ${differing.length > 0 ? `differs for ${listSome(differing)}` : 'is the same for now'}`;
  notices.push({
    reason: 'PinsMissed',
    message: `${reason}. Run: kubectl delete pod -n ${workload.namespace} ${names.slice(0, 5).join(' ')}`,
  });
  return isStale
    ? { ...decision, notices, phase: 'Stale', reason: `${reason}; ${decision.reason}` }
    : { ...decision, notices };
}
