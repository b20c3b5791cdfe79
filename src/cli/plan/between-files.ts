import { isDeepStrictEqual } from 'node:util';
import { ClusterView, type ClusterSettings } from '../../cluster/view.ts';
import { childId, digestChild, type ChildDigest, type ChildId, type ChildState } from '../../core/workload/child.ts';
import { kindOf } from '../../core/workload/kinds.ts';
import type { KubeObject, WorkloadObject } from '../../core/workload/objects.ts';
import { ownedFieldsOf } from '../../core/workload/owned-fields.ts';
import { canonicalTemplate, hasNewChecksum } from '../../core/workload/template.ts';
import { parseWorkloadKey, workloadKey, workloadLabel, type Workload } from '../../core/workload/workload.ts';
import { childrenToRead } from '../../core/policy/policy.ts';
import type { Reference } from '../../core/policy/references.ts';
import { describeKeys, findMissing, resolveReferences } from '../../core/content/resolved-references.ts';
import { Multimap } from '../../lib/multimap.ts';
import { listSome } from '../../lib/text.ts';
import { policyIfOptedIn, referencesOf } from '../shared/evaluate.ts';
import { childKindOf } from '../shared/manifests/check.ts';
import { addToView, childrenAmong, namespaceOf } from '../shared/manifests/children.ts';
import { MadeElsewhere } from '../shared/manifests/made-elsewhere.ts';
import { cronJobsAmong } from './cron-jobs.ts';
import { childrenBy, missingIn, settledOn, type ChildLookup, type PlanCase } from './prediction.ts';

/** One set of manifests, as a cluster that holds nothing else. */
class FileCluster extends ClusterView {
  readonly manifests: ReadonlyMap<string, WorkloadObject>;
  readonly elsewhere: MadeElsewhere;
  readonly digests = new Map<ChildId, ChildDigest>();
  readonly cronJobs: readonly Workload[];
  /** What is given more than once, with different content. */
  readonly ambiguous = new Set<string>();

  constructor(given: readonly KubeObject[], namespace: string, settings: ClusterSettings, assumed: readonly RegExp[]) {
    // With no cluster there are no labels to select namespaces by.
    super({ ...settings, namespaceSelector: undefined });
    const objects = this.lastOfEach(given, namespace);
    for (const [id, child] of childrenAmong(objects, namespace)) {
      this.catalog.add(child);
      this.digests.set(
        id,
        digestChild(child.kind, { ...child.object, metadata: { ...child.object.metadata, uid: undefined } }),
      );
    }
    this.manifests = addToView(this, objects, namespace);
    this.elsewhere = new MadeElsewhere(objects, namespace, assumed);
    this.cronJobs = cronJobsAmong(objects, namespace, this.kinds).filter((one) => this.scope.watches(one.namespace));
  }

  /** As if its pods all ran. */
  workloadAt(key: string): Workload | undefined {
    const workload = this.workloads.get(key)?.workload;
    // Only a cluster says how many pods a DaemonSet has.
    const desired = workload?.kind === 'DaemonSet' ? 1 : (workload?.progress.desired ?? 0);
    return (
      workload && { ...workload, progress: { state: 'done', desired, updated: desired, available: desired, old: 0 } }
    );
  }

  /** By the ConfigMaps and Secrets in the files alone. */
  givenState(child: Reference): ChildState {
    return this.scope.watches(child.namespace) ? (this.digests.get(child.id) ?? 'absent') : 'unwatched';
  }

  private lastOfEach(objects: readonly KubeObject[], namespace: string): KubeObject[] {
    const last = new Map<string | KubeObject, KubeObject>();
    for (const object of objects) {
      const [kind, name] = [childKindOf(object) ?? kindOf(object, this.kinds)?.kind, object.metadata?.name];
      if (!kind || !name) {
        last.set(object, object);
        continue;
      }
      const id = [kind.toLowerCase(), namespaceOf(object, namespace), name].join('/');
      if (!isDeepStrictEqual(last.get(id) ?? object, object)) this.ambiguous.add(id);
      last.set(id, object);
    }
    return [...last.values()];
  }
}

function templateIn(manifest: WorkloadObject | undefined): unknown {
  return [canonicalTemplate(manifest?.spec?.template), ownedFieldsOf(manifest ?? {}).scheduler];
}

/** What the base requires and lacks must come from somewhere else, or the base would not run. */
function requiredFromOutside(base: FileCluster): { children: Set<ChildId>; keys: Multimap } {
  const outside = { children: new Set<ChildId>(), keys: new Multimap() };
  const workloads = [...base.manifests.keys()].flatMap((key) => base.workloadAt(key) ?? []);
  for (const workload of [...workloads, ...base.cronJobs]) {
    for (const child of policyIfOptedIn(workload, base.options).references) {
      const state = base.elsewhere.stateOf(child, base.givenState(child));
      if (state === 'absent' && child.needs.length > 0) outside.children.add(child.id);
      for (const key of findMissing(child, state)?.keys ?? []) outside.keys.add(child.id, key);
    }
  }
  return outside;
}

export function casesBetween(
  files: { base: readonly KubeObject[]; next: readonly KubeObject[] },
  namespace: string,
  settings: ClusterSettings,
  assumed: readonly RegExp[],
): { cases: PlanCase[]; notes: string[]; warnings: string[] } {
  const base = new FileCluster(files.base, namespace, settings, assumed);
  const next = new FileCluster(files.next, namespace, settings, assumed);
  const { options } = settings;
  const outside = requiredFromOutside(base);
  const snapshots = new Map<ChildId, ChildState>();
  const lookupIn =
    (side: FileCluster): ChildLookup =>
    (child) => {
      const snapshot = snapshots.get(child.id);
      if (snapshot) return snapshot;
      const had = base.givenState(child);
      const state = side.elsewhere.stateOf(child, side.givenState(child), had);
      const { keys = [] } = findMissing(child, state) ?? {};
      const isFromOutside =
        state === 'absent'
          ? outside.children.has(child.id) || (had === 'absent' && base.elsewhere.isHinted(child))
          : keys.length > 0 && keys.every((key) => outside.keys.get(child.id).has(key));
      return isFromOutside ? 'unreadable' : state;
    };
  const [before, after] = [lookupIn(base), lookupIn(next)];
  const identityOf = (state: ChildState): unknown =>
    typeof state === 'string' ? state : [state.keys.identity(), state.shareWith, state.ignored, state.switches];
  const isRemade = (child: Reference): boolean =>
    [before, after].some((side) => side(child) === 'unreadable') &&
    !isDeepStrictEqual(
      ...([base, next].map((side) => [
        identityOf(side.givenState(child)),
        side.elsewhere.sourcesOf(child).map((source) => ({ ...source, metadata: undefined })),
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
        hasNewChecksum: hasNewChecksum(
          base.manifests.get(key)?.spec?.template,
          next.manifests.get(key)?.spec?.template,
        ),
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
  const taken = [
    ...outside.children,
    ...[...outside.keys.keys()].map((id) => describeKeys(id, [...outside.keys.get(id)])),
  ];
  const notes = [
    files.base.length === 0 && 'The base has no object, so all is taken to be new.',
    taken.length > 0 &&
      `The base requires ${listSome(taken)} without having ${taken.length > 1 ? 'them' : 'it'}, so ${taken.length > 1 ? 'they are' : 'it is'} taken to exist.`,
    removed.length > 0 && `${listSome(removed)} would be removed.`,
  ];

  const repeated = Object.entries({ 'the base': base, 'the new files': next })
    .filter(([, { ambiguous }]) => ambiguous.size > 0)
    .map(
      ([side, { ambiguous }]) =>
        `${listSome([...ambiguous])} ${ambiguous.size > 1 ? 'are' : 'is'} in ${side} more than once, with different content, and only the last counts. Plan each environment by itself`,
    );
  const lackedBy = (cronJob: Workload, lookup: ChildLookup): string[] => {
    const { references } = policyIfOptedIn(cronJob, options);
    return missingIn(resolveReferences(cronJob.namespace, references, childrenBy(lookup, references), options));
  };
  const formerCronJobs = new Map(base.cronJobs.map((one) => [workloadKey(one), one]));
  const starved = next.cronJobs.flatMap((cronJob) => {
    const former = formerCronJobs.get(workloadKey(cronJob));
    const lacked = former ? lackedBy(former, before) : [];
    const lacking = lackedBy(cronJob, after).filter((one) => !lacked.includes(one));
    return lacking.length > 0 ? `cronjob/${cronJob.name} would lack ${listSome(lacking)} in ${cronJob.namespace}` : [];
  });
  return { cases, notes: notes.filter((note) => note !== false), warnings: [...repeated, ...starved] };
}
