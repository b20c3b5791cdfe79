import { childId, childLabel, type ChildName } from '../../core/model/child.ts';
import { eventTypes } from '../../core/model/names.ts';
import { workloadKey, workloadLabel, type Workload, type WorkloadName } from '../../core/model/workload.ts';
import { tolerate } from '../../kube/api-error.ts';
import { listSome } from '../../lib/text.ts';
import { reportChildren } from '../shared/child-report.ts';
import { evaluateWorkloads, referencesOf, type Evaluation } from '../shared/evaluate.ts';
import { inferOptions } from '../shared/infer-options.ts';
import type { ListedCluster } from '../shared/listed-cluster.ts';
import { findWaveLeftovers } from '../shared/wave-leftovers.ts';
import { nextSteps } from './next-steps.ts';
import type { StatusItem } from './views.ts';

export interface Query {
  /** Unset for all. */
  namespace?: string;
  selector?: string;
  kind?: WorkloadName['kind'];
  workload?: WorkloadName;
  child?: ChildName;
}

/** Past this many workloads, listing the pods of each just to word its reason would take too long. */
const MAX_EXPLAINED = 50;

function isAskedFor(cluster: ListedCluster, workload: Workload, { kind, workload: named, child }: Query): boolean {
  if (named) return workloadKey(workload) === workloadKey(named);
  if (child) return referencesOf(cluster, workload).some(({ id }) => id === childId(child));
  // A note may be all that there is to say of a workload that the table leaves out.
  for (const note of inferOptions(cluster, workload).notes) cluster.notes.add(note);
  return (kind ?? workload.kind) === workload.kind && cluster.managed.has(workloadKey(workload));
}

function itemOf(evaluation: Evaluation): StatusItem {
  const {
    situation: { workload },
    decision,
    phase,
    reason,
    keyUnknown,
  } = evaluation;
  // A missing child is the reason already.
  const notices = decision.notices.filter(
    (notice) =>
      eventTypes[notice.reason] === 'Warning' &&
      (notice.reason !== 'ChildMissing' || !['Held', 'Blocked'].includes(phase ?? '')),
  );
  const children = reportChildren(decision, workload.owned, keyUnknown);
  const unknown = children
    .filter(({ state }) => state === 'unknown')
    .map((child) => childLabel(child, workload.namespace));
  const caveat = unknown.length > 0 ? `; not known for ${listSome(unknown, 3)}` : '';
  const { kind, namespace, name } = workload;
  return {
    kind,
    namespace,
    name,
    phase: phase ?? null,
    reason: (caveat && phase === 'Current' ? 'all pods come from the current template' : reason) + caveat,
    children,
    warnings: notices.map(({ message }) => message),
    waitingFor: decision.wait?.cause ?? null,
    settings: evaluation.situation.policy.settings,
    next: nextSteps(evaluation),
  };
}

export async function look(cluster: ListedCluster, query: Query): Promise<{ items: StatusItem[]; notes: Set<string> }> {
  const { client } = cluster;
  await (query.child
    ? cluster.loadReadersOf([query.child], query.selector)
    : cluster.loadWorkloads(query.namespace, query.selector));
  const asked = cluster.selected().filter((workload) => !workload.deleting && isAskedFor(cluster, workload, query));
  const items = (await evaluateWorkloads(cluster, asked, asked.length <= MAX_EXPLAINED)).map(itemOf);

  const inView = (query.workload ?? query.child) ? asked : cluster.selected();
  const leftovers =
    (await findWaveLeftovers(client, inView).catch(tolerate(403))) ??
    inView.filter((one) => one.hasWaveFinalizer).map((workload) => ({ workload, owned: [] }));
  for (const { workload, owned } of leftovers) {
    const owns =
      owned.length > 0
        ? `, and owns ${listSome(owned.map((child) => childLabel(child, workload.namespace)))}, which would be deleted with it`
        : '';
    cluster.notes.add(
      `Warning: ${workloadLabel(workload)} in ${workload.namespace} has old Wave's finalizer${owns}. Run: swell cleanup -n ${workload.namespace} --only wave`,
    );
  }
  return { items, notes: cluster.notes };
}
