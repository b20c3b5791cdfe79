import type { NameMatcher } from '../../lib/name-patterns.ts';
import {
  childId,
  childLabel,
  PROVIDER_CLASS,
  type ChildDigest,
  type ChildId,
  type ChildKind,
  type ChildName,
} from '../workload/child.ts';
import type { PodReference } from '../workload/pod-references.ts';
import type { Workload } from '../workload/workload.ts';
import type { Options } from './options.ts';

/** A reason to restart when a child changes. */
export interface Trigger extends ChildName {
  /** Unset for all keys. */
  keys?: readonly string[];
  /** Where the pod reads it, if it does. */
  via?: PodReference;
  /** Set if it counts only for children with, or without, some annotation. */
  appliesTo?: (child: ChildDigest) => boolean;
  /** It restarts nothing for now. What the pods were given is still noted, for when that ends. */
  excluded?: boolean;
  /** Starting to follow the child restarts nothing. */
  adoptsPods?: boolean;
  ignoresCreate?: boolean;
  ignoresDelete?: boolean;
  /** A regular expression took the child in, so the record could not have it as absent. */
  byPattern?: boolean;
}

/** What a workload's opt-in asks for, whichever controller it was written for. */
export interface OptIn {
  triggers: Trigger[];
  /** For each kind, the names that count without being listed. */
  patterns: Partial<Record<ChildKind, NameMatcher>>;
  mayHold: boolean;
  /** A template that makes new pods anyway is stamped. Otherwise it gets a stamp with its first change. */
  needsStamp: boolean;
  /** Opting in restarts no running pod. */
  adoptsPods: boolean;
  /** The workload did not ask: its Namespace did. */
  byNamespace?: boolean;
  pastLimit?: string;
}

/** All the ways in which one workload refers to one child. */
export interface Reference extends ChildName {
  id: ChildId;
  label: string;
  /** The references without which a pod cannot start. */
  needs: PodReference[];
  triggers: Trigger[];
  excludedKeys: string[];
  /** Excluded as a whole: it restarts nothing, though it is still needed. */
  excluded: boolean;
  /** Its kind is in `--resources-to-ignore`: it is never read, and never taken for missing. */
  unread: boolean;
  /** The workload asks for pins, and this is a ConfigMap that its pods read and that it does not exclude. */
  pinnable: boolean;
  /** Its live content may be bad, so nothing that would unpin it counts for now. */
  keepsPin?: boolean;
}

export interface Exclusion {
  kind: ChildKind;
  name: string;
  key?: string;
}

function triggerFor(via: PodReference, namespace: string): Trigger {
  const { kind, name, keys, idle } = via;
  // A sidecar that mounts an idle volume could not start without it, and any other pod would not notice.
  return { kind, namespace, name, keys, via, ignoresCreate: idle, ignoresDelete: idle };
}

/** One for each place in which the pod reads a child. */
export function podTriggers({ podReferences, providerClasses, namespace }: Workload, { csi }: Options): Trigger[] {
  const triggers = podReferences.map((use) => triggerFor(use, namespace));
  for (const name of csi ? (providerClasses ?? []) : []) triggers.push({ kind: PROVIDER_CLASS, namespace, name });
  return triggers;
}

export function bareReference(child: ChildName, home: string): Reference {
  // Not by a spread: on Node 20, adding to a copy takes a hundred times as long, and this runs for every child.
  return {
    kind: child.kind,
    namespace: child.namespace,
    name: child.name,
    id: childId(child),
    label: childLabel(child, home),
    needs: [],
    triggers: [],
    excludedKeys: [],
    excluded: false,
    unread: false,
    pinnable: false,
  };
}

export function mergeReferences(
  workload: Workload,
  triggers: readonly Trigger[],
  exclusions: readonly Exclusion[],
  ignoredKinds: readonly ChildKind[],
  pinned: boolean,
  unsafeToUnpin: readonly string[],
): Reference[] {
  const home = workload.namespace;
  const references = new Map<ChildId, Reference>();
  const referenceTo = ({ kind, namespace, name }: ChildName): Reference => {
    const id = childId({ kind, namespace, name });
    const known = references.get(id);
    if (known) return known;
    const reference = bareReference({ kind, namespace, name }, home);
    reference.unread = ignoredKinds.includes(kind);
    references.set(id, reference);
    return reference;
  };

  for (const trigger of triggers) referenceTo(trigger).triggers.push(trigger);
  for (const use of workload.podReferences) {
    if (use.required) referenceTo({ kind: use.kind, namespace: home, name: use.name }).needs.push(use);
  }
  for (const reference of references.values()) if (unsafeToUnpin.includes(reference.label)) reference.keepsPin = true;
  for (const { kind, name, key } of exclusions) {
    const reference = references.get(childId({ kind, namespace: home, name }));
    if (!reference || reference.keepsPin) continue;
    if (key === undefined) reference.excluded = true;
    else reference.excludedKeys.push(key);
  }
  for (const { kind, name } of pinned ? workload.podReferences : []) {
    const reference = kind === 'ConfigMap' ? references.get(childId({ kind, namespace: home, name })) : undefined;
    if (reference) reference.pinnable = isFollowed(reference) && reference.excludedKeys.length === 0;
  }
  return [...references.values()].sort((a, b) => (a.label < b.label ? -1 : 1));
}

/** Whether a change to the child can restart the workload, as far as the workload's own annotations say. */
export function isFollowed({ excluded, triggers }: Reference): boolean {
  return !excluded && triggers.some((trigger) => !trigger.excluded);
}

/** The keys that can restart the workload. Unset for all of them. */
export function keysRead({ triggers }: Reference): string[] | undefined {
  return triggers.every(({ keys }) => keys) ? [...new Set(triggers.flatMap(({ keys }) => keys ?? []))] : undefined;
}
