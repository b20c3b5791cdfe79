import { setFlagsFromString } from 'node:v8';
import { childId, digestChild, type ChildId } from '../../core/workload/child.ts';
import { isPreviewClone, workloadKey, type Workload } from '../../core/workload/workload.ts';
import { policyOf } from '../../core/decide/policy-of.ts';
import type { Reference } from '../../core/policy/references.ts';
import { resolveReferences } from '../../core/content/resolved-references.ts';
import { readRecord } from '../../core/stored/record.ts';
import { hasStatus, tolerate } from '../../kube/api-error.ts';
import { resources } from '../../kube/resources.ts';
import { messageOf } from '../../lib/text.ts';
import { evaluateWorkloads, policyIfOptedIn } from '../shared/evaluate.ts';
import type { Invocation } from '../shared/flags/flag.ts';
import type { ListedCluster } from '../shared/listed-cluster.ts';
import { counted, print, printItems, progress, remark } from '../shared/output.ts';
import { openCluster } from '../shared/targets.ts';
import type { auditCommand } from './command.ts';
import { audit, type AuditItem } from './findings.ts';
import { podsByOwner, type AuditedPod } from './pods.ts';
import { auditReport } from './report.ts';
import { writesOf, type Write } from './writes.ts';

/** Decisions are large, so only this many are kept at a time. */
const BATCH = 1000;

async function auditNamespace(
  cluster: ListedCluster,
  namespace: string,
  workloads: readonly Workload[],
  onBatch: (count: number) => void,
): Promise<AuditItem[]> {
  const options = { ...cluster.options, ignoredKinds: [] };
  const writes = new Map<ChildId, Write[]>();
  const reduce: typeof digestChild = (kind, object) => {
    const own = writesOf(object);
    if (own) writes.set(childId({ kind, namespace, name: object.metadata?.name ?? '' }), own);
    return digestChild(kind, object);
  };
  const referencesOfPods = (workload: Workload): Reference[] => policyIfOptedIn(workload, options).references;
  const [pods] = await Promise.all([
    podsByOwner(cluster.client, namespace),
    cluster.loadChildren(
      workloads.flatMap((workload) => workload.podReferences.map(({ kind, name }) => ({ kind, namespace, name }))),
      reduce,
    ),
  ]);
  const podsOf = (workload: Workload): AuditedPod[] | undefined =>
    pods && (pods.get(workloadKey(workload.standsFor ?? workload)) ?? []);

  const items: AuditItem[] = [];
  for (let from = 0; from < workloads.length; from += BATCH) {
    const batch = workloads.slice(from, from + BATCH);
    const recorded = batch.filter(({ owned }) => typeof readRecord(owned) === 'object');
    const evaluations =
      recorded.length > 0 ? await evaluateWorkloads(cluster, recorded, { podsOf: (one) => podsOf(one) ?? null }) : [];
    const decisions = new Map(
      evaluations
        .filter(({ keyUnknown, phase }) => phase && !keyUnknown)
        .map(({ question, decision }) => [workloadKey(question.workload), decision]),
    );
    for (const workload of batch) {
      items.push(
        audit({
          workload,
          resolved: resolveReferences(namespace, referencesOfPods(workload), cluster.children, options),
          decision: decisions.get(workloadKey(workload)),
          asksForRestarts: policyOf(workload, { ...options, reloader: true }, () => []).optedIn,
          pods: podsOf(workload),
          writesOf: (id) => writes.get(id),
        }),
      );
    }
    onBatch(batch.length);
  }
  cluster.children.clear();
  return items;
}

/** A list in a namespace that does not exist is empty, and would pass for a clean bill. */
async function whyEmpty({ client, isPartial }: ListedCluster, name: string | undefined): Promise<string> {
  const none = `There is no workload${isPartial ? ' of the kinds that you may list' : ''}`;
  if (name === undefined) return `${none}.`;
  const exists = await client
    .get({ resource: resources.Namespace, name, metadataOnly: true })
    .then(Boolean, tolerate(403));
  if (exists === false) throw new Error(`there is no namespace ${name}. Check its spelling, or pass -A`);
  return exists
    ? `${none} in ${name}. -A looks in all namespaces.`
    : `${none} in ${name}. You may not read that Namespace, so check its spelling.`;
}

export async function run(invocation: Invocation<typeof auditCommand.flags>): Promise<number> {
  const { values } = invocation;
  // Left to itself, V8 lets the garbage of the lists grow to several times what is kept.
  setFlagsFromString('--optimize-for-size');
  const { cluster, namespace } = await openCluster(invocation);
  const only = values['all-namespaces'] ? undefined : namespace;
  const items: AuditItem[] = [];
  try {
    progress('Listing workloads...');
    await cluster.loadWorkloads(only, values.selector).catch((error: unknown) => {
      if (only !== undefined || !hasStatus(error, 403)) throw error;
      throw new Error(`${messageOf(error)}. To look in one namespace, pass -n in place of -A`, { cause: error });
    });
    // Of a Rollout and the Deployment that it refers to, one has the pod template. A preview's clone is not production.
    const workloads = cluster.selected().filter((one) => !one.deleting && !one.workloadRef && !isPreviewClone(one));
    const byNamespace = new Map<string, Workload[]>(workloads.map((one) => [one.namespace, []]));
    for (const workload of workloads) byNamespace.get(workload.namespace)?.push(workload);
    let done = 0;
    for (const [name, own] of byNamespace) {
      const report = (count: number): void =>
        progress(`${(done += count)} of ${counted(workloads.length, 'workload')}, now in ${name}`);
      report(0);
      for (const item of await auditNamespace(cluster, name, own, report)) items.push(item);
    }
  } finally {
    progress('');
  }

  if (items.length === 0) remark(await whyEmpty(cluster, only));
  if (values.output) printItems(items, { partial: cluster.isPartial });
  else if (items.length > 0) print(auditReport(items, cluster.isPartial));
  cluster.notes.forEach(remark);
  return Number(
    values['exit-code'] &&
      (cluster.isPartial ||
        items.some(({ stale, missing, unknown }) => stale !== false || missing.length + unknown.length > 0)),
  );
}
