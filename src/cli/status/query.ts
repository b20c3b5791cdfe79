import type { ClusterSettings } from '../../cluster/cluster.ts';
import { findStuckPods } from '../../cluster/stuck-pods.ts';
import { childId, childLabel, type ChildName } from '../../core/child.ts';
import { isHeld } from '../../core/hold.ts';
import { eventTypes } from '../../core/names.ts';
import { stuckFrom } from '../../core/stuck-pods.ts';
import { listSome } from '../../core/text.ts';
import { workloadKey, workloadLabel, type WorkloadName } from '../../core/workload.ts';
import { tolerate } from '../../kube/api-error.ts';
import type { Client } from '../../kube/client.ts';
import { reportChildren } from '../child-report.ts';
import { findWaveLeftovers } from '../wave-leftovers.ts';
import { Snapshot } from '../snapshot.ts';
import { policyIfOptedIn, subjectsOf, type Subject } from '../subjects.ts';
import { survey, type Finding } from '../survey.ts';
import type { StatusItem } from './views.ts';

export interface Query {
  /** Unset for all. */
  namespace?: string;
  selector?: string;
  kind?: WorkloadName['kind'];
  workload?: WorkloadName;
  child?: ChildName;
}

function isAskedFor(subject: Subject, { kind, workload, child }: Query): boolean {
  if (workload) return workloadKey(subject.workload) === workloadKey(workload);
  if (child)
    return [subject.policy, policyIfOptedIn(subject)].some(({ references }) =>
      references.some(({ id }) => id === childId(child)),
    );
  const { marks } = subject.workload;
  return (
    (kind ?? subject.workload.kind) === subject.workload.kind &&
    (subject.policy.style !== undefined ||
      subject.policy.problems.length > 0 ||
      isHeld(marks) ||
      marks.record !== undefined)
  );
}

async function itemOf(
  client: Client,
  { situation: { workload }, decision, phase, reason, keyUnknown }: Finding,
): Promise<StatusItem> {
  const stuck = stuckFrom(workload) <= Date.now() ? await findStuckPods(client, workload).catch(tolerate(403)) : [];
  // A missing child is the reason already.
  const notices = [...decision.notices, ...(stuck ?? [])].filter(
    (notice) => eventTypes[notice.reason] === 'Warning' && notice.reason !== 'ChildMissing',
  );
  const children = reportChildren(decision, keyUnknown);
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
  };
}

export async function look(
  client: Client,
  settings: ClusterSettings,
  query: Query,
): Promise<{ items: StatusItem[]; notes: Set<string> }> {
  const snapshot = new Snapshot(client, settings);
  await (query.child
    ? snapshot.loadReadersOf([query.child], query.selector)
    : snapshot.loadWorkloads(query.namespace, query.selector));
  const workloads = snapshot.workloads();
  const subjects = await subjectsOf(
    snapshot,
    workloads.filter(({ deleting }) => !deleting),
  );
  const asked = new Set(
    subjects.filter((subject) => snapshot.isSelected(subject.workload) && isAskedFor(subject, query)),
  );
  const shown = new Set([...asked].map(({ workload }) => workload));
  const stagedIn = new Set(
    [...asked].filter(({ policy }) => policy.stage !== undefined).map(({ workload }) => workload.namespace),
  );
  const needed = subjects.filter(
    (subject) => asked.has(subject) || (subject.policy.stage !== undefined && stagedIn.has(subject.workload.namespace)),
  );
  // A note may be all that there is to say of a workload that the table leaves out.
  if (!query.workload && !query.child)
    for (const note of subjects.flatMap(({ notes }) => notes)) snapshot.notes.add(note);
  const items: StatusItem[] = [];
  for (const finding of await survey(snapshot, needed))
    if (shown.has(finding.situation.workload)) items.push(await itemOf(client, finding));

  const inView = workloads.filter((workload) =>
    (query.workload ?? query.child) ? shown.has(workload) : snapshot.isSelected(workload),
  );
  const leftovers =
    (await findWaveLeftovers(snapshot, inView).catch(tolerate(403))) ??
    inView.filter((one) => snapshot.finalized.has(workloadKey(one))).map((workload) => ({ workload, owned: [] }));
  for (const { workload, owned } of leftovers) {
    const owns =
      owned.length > 0
        ? `, and owns ${listSome(owned.map((child) => childLabel(child, workload.namespace)))}, which would be deleted with it`
        : '';
    snapshot.notes.add(
      `Warning: ${workloadLabel(workload)} in ${workload.namespace} has old Wave's finalizer${owns}. Run: swell cleanup -n ${workload.namespace} --only wave`,
    );
  }
  return { items, notes: snapshot.notes };
}
