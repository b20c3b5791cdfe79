import { childId, childLabel, type ChildId, type ChildKind, type ChildName } from '../model/child.ts';
import type { PodReference } from '../model/pod-references.ts';
import type { Workload } from '../model/workload.ts';

/** A reason to restart when a child changes, as one of the two readers of annotations found it. */
export interface Trigger extends ChildName {
  /** Unset for all keys. */
  keys?: readonly string[];
  /** `search` counts only for a child that carries Reloader's match annotation. */
  source: 'wave' | 'reloader' | 'search';
}

/** All the ways in which one workload refers to one child. */
export interface Reference extends ChildName {
  id: ChildId;
  label: string;
  /** The uses without which a pod cannot start. */
  needs: PodReference[];
  triggers: Trigger[];
  excludedKeys: string[];
  /** Excluded as a whole: it restarts nothing, though it is still needed. */
  excluded: boolean;
  /** Its kind is in `--resources-to-ignore`: it is never read, and never taken for missing. */
  unread: boolean;
}

export interface Exclusion {
  kind: ChildKind;
  name: string;
  key?: string;
}

export function triggerFor(use: PodReference, namespace: string, source: Trigger['source']): Trigger {
  return { kind: use.kind, namespace, name: use.name, keys: use.keys, source };
}

export function mergeReferences(
  workload: Workload,
  triggers: readonly Trigger[],
  exclusions: readonly Exclusion[],
  ignoredKinds: readonly ChildKind[],
): Reference[] {
  const home = workload.namespace;
  // The kubelet skips an idle volume, and so does Reloader. Wave requires it, as an injected sidecar may mount it.
  const idleIsNeeded = triggers.some(({ source }) => source === 'wave');
  const references = new Map<ChildId, Reference>();
  const referenceTo = ({ kind, namespace, name }: ChildName): Reference => {
    const id = childId({ kind, namespace, name });
    const reference = references.get(id) ?? {
      kind,
      namespace,
      name,
      id,
      label: childLabel({ kind, namespace, name }, home),
      needs: [],
      triggers: [],
      excludedKeys: [],
      excluded: false,
      unread: ignoredKinds.includes(kind),
    };
    references.set(id, reference);
    return reference;
  };

  for (const trigger of triggers) referenceTo(trigger).triggers.push(trigger);
  for (const use of workload.podReferences) {
    if (use.required && (idleIsNeeded || !use.idle))
      referenceTo({ kind: use.kind, namespace: home, name: use.name }).needs.push(use);
  }
  for (const { kind, name, key } of exclusions) {
    const reference = references.get(childId({ kind, namespace: home, name }));
    if (!reference) continue;
    if (key === undefined) reference.excluded = true;
    else reference.excludedKeys.push(key);
  }
  return [...references.values()].sort((a, b) => (a.label < b.label ? -1 : 1));
}

/** Whether a change to the child can restart the workload, as far as the workload's own annotations say. */
export function isFollowed({ excluded, triggers }: Reference): boolean {
  return !excluded && triggers.length > 0;
}
