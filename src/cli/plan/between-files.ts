import { isDeepStrictEqual } from 'node:util';
import { ClusterView, type ClusterSettings } from '../../cluster/view.ts';
import { childId, digestChild, type ChildDigest, type ChildId, type ChildState } from '../../core/model/child.ts';
import type { KubeObject, WorkloadObject } from '../../core/model/objects.ts';
import { ownedFieldsOf } from '../../core/model/owned-fields.ts';
import { canonicalTemplate } from '../../core/model/template.ts';
import { parseWorkloadKey, workloadLabel, type Workload } from '../../core/model/workload.ts';
import { childrenToRead } from '../../core/policy/policy.ts';
import type { Reference } from '../../core/policy/references.ts';
import { listSome } from '../../lib/text.ts';
import { policyIfOptedIn, referencesOf } from '../shared/evaluate.ts';
import { addToView, childrenAmong } from '../shared/manifests/children.ts';
import { MadeElsewhere } from '../shared/manifests/made-elsewhere.ts';
import { childrenBy, settledOn, type ChildLookup, type PlanCase } from './prediction.ts';

/** One set of manifests, as a cluster that holds nothing else. */
class FileCluster extends ClusterView {
  readonly manifests: ReadonlyMap<string, WorkloadObject>;
  readonly elsewhere: MadeElsewhere;
  readonly digests = new Map<ChildId, ChildDigest>();

  constructor(
    objects: readonly KubeObject[],
    namespace: string,
    settings: ClusterSettings,
    assumed: readonly RegExp[],
  ) {
    // With no cluster there are no labels to select namespaces by.
    super({ ...settings, namespaceSelector: undefined });
    for (const [id, child] of childrenAmong(objects, namespace)) {
      this.catalog.add(child);
      this.digests.set(
        id,
        digestChild(child.kind, { ...child.object, metadata: { ...child.object.metadata, uid: undefined } }),
      );
    }
    this.manifests = addToView(this, objects, namespace);
    this.elsewhere = new MadeElsewhere(objects, namespace, assumed);
  }

  /** As if its pods all ran. */
  workloadAt(key: string): Workload | undefined {
    const workload = this.workloads.get(key)?.workload;
    const { desired = 0 } = workload?.progress ?? {};
    return (
      workload && { ...workload, progress: { state: 'done', desired, updated: desired, available: desired, old: 0 } }
    );
  }

  stateOf(child: Reference): ChildState {
    if (!this.scope.watches(child.namespace)) return 'unwatched';
    return this.digests.get(child.id) ?? (this.elsewhere.has(child) ? 'unreadable' : 'absent');
  }
}

function templateIn(manifest: WorkloadObject | undefined): unknown {
  return [canonicalTemplate(manifest?.spec?.template), ownedFieldsOf(manifest ?? {}).scheduler];
}

/** A child that the base requires and lacks must come from somewhere else, or the base would not run. */
function requiredFromOutside(base: FileCluster): Set<ChildId> {
  const references = [...base.manifests.keys()].flatMap((key) => {
    const workload = base.workloadAt(key);
    return workload ? policyIfOptedIn(workload, base.options).references : [];
  });
  return new Set(
    references.filter((one) => one.needs.length > 0 && base.stateOf(one) === 'absent').map(({ id }) => id),
  );
}

export function casesBetween(
  files: { base: readonly KubeObject[]; next: readonly KubeObject[] },
  namespace: string,
  settings: ClusterSettings,
  assumed: readonly RegExp[],
): { cases: PlanCase[]; notes: string[] } {
  const base = new FileCluster(files.base, namespace, settings, assumed);
  const next = new FileCluster(files.next, namespace, settings, assumed);
  const { options } = settings;
  const outside = requiredFromOutside(base);
  const snapshots = new Map<ChildId, ChildState>();
  const lookupIn =
    (side: FileCluster): ChildLookup =>
    (child) => {
      const state = side.stateOf(child);
      return snapshots.get(child.id) ?? (state === 'absent' && outside.has(child.id) ? 'unreadable' : state);
    };
  const [before, after] = [lookupIn(base), lookupIn(next)];
  const identityOf = (state: ChildState): unknown =>
    typeof state === 'string' ? state : [state.keys.identity(), state.shareWith, state.ignored, state.switches];
  const isRemade = (child: Reference): boolean =>
    [before, after].some((side) => side(child) === 'unreadable') &&
    !isDeepStrictEqual(
      ...([base, next].map((side) => [
        identityOf(side.stateOf(child)),
        { ...side.elsewhere.sourceOf(child), metadata: undefined },
      ]) as [unknown, unknown]),
    );

  const settle = (workload: Workload): ReturnType<typeof settledOn> => {
    const policy = base.policyOf(workload);
    const settled = settledOn({
      workload,
      policy,
      options,
      children: childrenBy(before, childrenToRead(policy)),
      now: 0,
    });
    for (const { source, ...snapshot } of settled.decision.snapshots ?? []) {
      const digest = base.digests.get(childId({ ...snapshot, kind: 'ConfigMap', name: source }));
      if (digest) snapshots.set(childId({ ...snapshot, kind: 'ConfigMap' }), { ...digest, immutable: true });
    }
    return settled;
  };

  const cases = [...next.manifests.keys()].sort().flatMap((key): PlanCase[] => {
    const [old, workload] = [base.workloadAt(key), next.workloadAt(key)];
    if (!workload || workload.workloadRef || !next.scope.watches(workload.namespace)) return [];
    const references = referencesOf(next, workload);
    const changesTemplate =
      old !== undefined && !isDeepStrictEqual(templateIn(base.manifests.get(key)), templateIn(next.manifests.get(key)));
    const mayChange = [...new Set(references.filter(isRemade).map(({ label }) => label))];
    const isConcerned =
      !old ||
      changesTemplate ||
      mayChange.length > 0 ||
      !isDeepStrictEqual([old.annotations, old.inNamespace], [workload.annotations, workload.inNamespace]) ||
      [...references, ...referencesOf(base, old)].some(
        (child) => !isDeepStrictEqual(identityOf(before(child)), identityOf(after(child))),
      );
    if (!isConcerned) return [];
    const settled = old && settle(old);
    const former = settled?.workload;
    const notices = settled?.decision.notices ?? [];
    return [
      {
        former,
        workload: { ...workload, owned: former?.owned ?? workload.owned },
        changesTemplate,
        options,
        namesIn: next.catalog.namesIn,
        before,
        after,
        mayChange,
        notices,
        pods: null,
      },
    ];
  });

  const removed = [...base.manifests.keys()]
    .filter((key) => !next.manifests.has(key))
    .map((key) => workloadLabel(parseWorkloadKey(key)));
  const notes = [
    outside.size > 0 &&
      `The base requires ${listSome([...outside])} without having ${outside.size > 1 ? 'them' : 'it'}, so ${outside.size > 1 ? 'they are' : 'it is'} taken to exist.`,
    removed.length > 0 && `${listSome(removed)} would be removed.`,
  ];
  return { cases, notes: notes.filter((note) => note !== false) };
}
