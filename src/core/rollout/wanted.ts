// The content and the pins that the template should have: the live content, with a snapshot in place of what is withheld.
import { compare, hasChanged, type Comparison } from '../content/compare.ts';
import type { Basis } from '../content/difference.ts';
import { pinOf, type Pins } from '../content/pins.ts';
import { resolveReferences, type ResolvedReference } from '../content/resolved-references.ts';
import type { Situation } from '../content/situation.ts';
import { canStartOnPin, differsFromPin, liveSnapshotName, pinnedContent } from '../content/snapshots.ts';
import type { Children } from '../workload/child.ts';
import type { Revision } from './state.ts';

export interface Wanted extends Comparison {
  /** The labels of the pinned ConfigMaps that keep their pins, whatever their live content is. */
  withheld: ReadonlySet<string>;
  pins: Pins;
}

export function compareWith(situation: Situation, children: Children, basis: Basis): Comparison {
  const { workload, policy, options } = situation;
  return compare(situation, resolveReferences(workload.namespace, policy.references, children, options), basis);
}

function wantedPin(
  situation: Situation,
  one: ResolvedReference,
  comparison: Comparison,
  { pins, forNewPods }: Basis,
  stable: Revision | undefined,
): string | undefined {
  const { label } = one.reference;
  const [pin, snapshot] = [pinOf(pins, label), pinnedContent(situation, pins, one)];
  if (one.child === 'unreadable' || snapshot === 'unreadable') return pin ?? liveSnapshotName(one);
  // Pods could never start from a snapshot that lacks what they need.
  if (one.missing) return undefined;
  if (pin !== undefined && !snapshot && !forNewPods && !hasChanged(comparison, label)) return pin;
  // Another snapshot is another template, and restarts every pod. A key that is not read is no reason for that.
  const serves = (some: Pins): boolean =>
    canStartOnPin(situation, some, one) && differsFromPin(situation, some, one) === false;
  const same = [pins, ...(stable ? [stable.pins] : [])].find(serves);
  return same ? pinOf(same, label) : liveSnapshotName(one);
}

export function want(
  situation: Situation,
  live: Comparison,
  basis: Basis,
  stable: Revision | undefined,
  rejectedOrHalted: readonly string[],
): Wanted {
  // The pods do not need the source of a pinned ConfigMap, so its loss holds nothing else up.
  const isSpared = (one: ResolvedReference): boolean =>
    one.pinned &&
    live.missing.some(({ label }) => label === one.reference.label) &&
    canStartOnPin(situation, basis.pins, one);
  const standIns = live.resolved.filter((one) => rejectedOrHalted.includes(one.reference.label) || isSpared(one));
  let comparison = live;
  if (standIns.length > 0) {
    const children = new Map(situation.children);
    for (const one of standIns)
      children.set(one.reference.id, pinnedContent(situation, basis.pins, one) ?? 'unreadable');
    comparison = compareWith(situation, children, basis);
  }
  const pins = new Map<string, string>();
  for (const one of comparison.resolved) {
    const pin = one.pinned ? wantedPin(situation, one, comparison, basis, stable) : undefined;
    if (pin !== undefined) pins.set(one.reference.name, pin);
  }
  // The spread comes last: on Node 20, adding a key to a copy is slow.
  return { withheld: new Set(standIns.map(({ reference }) => reference.label)), pins, ...comparison };
}
