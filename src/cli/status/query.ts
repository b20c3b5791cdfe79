import type { ClusterSettings } from '../../cluster/view.ts';
import { findStuckPods } from '../../cluster/stuck-pods.ts';
import { childId, childLabel, type ChildName } from '../../core/model/child.ts';
import { isHeld } from '../../core/decide/hold.ts';
import { eventTypes } from '../../core/model/names.ts';
import { stuckFrom } from '../../core/decide/stuck-pods.ts';
import { listSome } from '../../lib/text.ts';
import { workloadKey, workloadLabel, type WorkloadName } from '../../core/model/workload.ts';
import { tolerate } from '../../kube/api-error.ts';
import type { Client } from '../../kube/client.ts';
import { reportChildren } from '../shared/child-report.ts';
import { findWaveLeftovers } from '../shared/wave-leftovers.ts';
import { ClusterReader } from '../shared/cluster-reader.ts';
import { policyIfOptedIn, evaluationInputs, type EvaluationInput } from '../shared/infer-options.ts';
import { evaluateWorkloads, type Evaluation } from '../shared/evaluate.ts';
import type { StatusItem } from './views.ts';

export interface Query {
  /** Unset for all. */
  namespace?: string;
  selector?: string;
  kind?: WorkloadName['kind'];
  workload?: WorkloadName;
  child?: ChildName;
}

function isAskedFor(input: EvaluationInput, { kind, workload, child }: Query): boolean {
  if (workload) return workloadKey(input.workload) === workloadKey(workload);
  if (child)
    return [input.policy, policyIfOptedIn(input)].some(({ references }) =>
      references.some(({ id }) => id === childId(child)),
    );
  const { owned } = input.workload;
  return (
    (kind ?? input.workload.kind) === input.workload.kind &&
    (input.policy.style !== undefined ||
      input.policy.problems.length > 0 ||
      isHeld(owned) ||
      owned.record !== undefined)
  );
}

async function itemOf(
  client: Client,
  { situation: { workload }, decision, phase, reason, keyUnknown }: Evaluation,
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
  const reader = new ClusterReader(client, settings);
  await (query.child
    ? reader.loadReadersOf([query.child], query.selector)
    : reader.loadWorkloads(query.namespace, query.selector));
  const workloads = reader.workloads();
  const inputs = await evaluationInputs(
    reader,
    workloads.filter(({ deleting }) => !deleting),
  );
  const asked = new Set(inputs.filter((input) => reader.isSelected(input.workload) && isAskedFor(input, query)));
  const shown = new Set([...asked].map(({ workload }) => workload));
  const stagedIn = new Set(
    [...asked].filter(({ policy }) => policy.stage !== undefined).map(({ workload }) => workload.namespace),
  );
  const needed = inputs.filter(
    (input) => asked.has(input) || (input.policy.stage !== undefined && stagedIn.has(input.workload.namespace)),
  );
  // A note may be all that there is to say of a workload that the table leaves out.
  if (!query.workload && !query.child) for (const note of inputs.flatMap(({ notes }) => notes)) reader.notes.add(note);
  const items: StatusItem[] = [];
  for (const evaluation of await evaluateWorkloads(reader, needed))
    if (shown.has(evaluation.situation.workload)) items.push(await itemOf(client, evaluation));

  const inView = workloads.filter((workload) =>
    (query.workload ?? query.child) ? shown.has(workload) : reader.isSelected(workload),
  );
  const leftovers =
    (await findWaveLeftovers(reader, inView).catch(tolerate(403))) ??
    inView.filter((one) => reader.finalized.has(workloadKey(one))).map((workload) => ({ workload, owned: [] }));
  for (const { workload, owned } of leftovers) {
    const owns =
      owned.length > 0
        ? `, and owns ${listSome(owned.map((child) => childLabel(child, workload.namespace)))}, which would be deleted with it`
        : '';
    reader.notes.add(
      `Warning: ${workloadLabel(workload)} in ${workload.namespace} has old Wave's finalizer${owns}. Run: swell cleanup -n ${workload.namespace} --only wave`,
    );
  }
  return { items, notes: reader.notes };
}
