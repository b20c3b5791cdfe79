import { isHeld } from '../../core/workload/hold.ts';
import { LEASE_LABELS } from '../../core/workload/names.ts';
import { workloadLabel } from '../../core/workload/workload.ts';
import { tolerate } from '../../kube/api-error.ts';
import type { Client } from '../../kube/client.ts';
import type { LeaseObject } from '../../kube/lease.ts';
import { listAll } from '../../kube/list.ts';
import { resources } from '../../kube/resources.ts';
import { listSome, selectorFor } from '../../lib/text.ts';
import { isFresh } from '../shared/controllers.ts';
import type { Invocation } from '../shared/flags/flag.ts';
import { remark } from '../shared/output.ts';
import { openCluster } from '../shared/targets.ts';
import { Cleaner } from './cleaner.ts';
import type { cleanupCommand } from './command.ts';
import { fieldTasks, perform, publicationTasks, snapshotTasks, waveTasks } from './tasks.ts';

/** A controller that finds a record gone, and a stamp that is Wave's or older than the record, rolls the workload. */
async function refuseIfControllerRuns(client: Client): Promise<void> {
  const labelSelector = selectorFor(LEASE_LABELS);
  const leases = await listAll<LeaseObject>(client, { resource: resources.Lease, query: { labelSelector } }).catch(
    tolerate(403),
  );
  const held = leases?.find(isFresh);
  if (!held) return;
  const where = held.metadata?.namespace ?? '';
  throw new Error(
    `swell is running in ${where}, and would restart workloads whose record has gone. Stop it first, or pass --force if it acts elsewhere`,
  );
}

export async function run(invocation: Invocation<typeof cleanupCommand.flags>): Promise<number> {
  const { values } = invocation;
  const { only, yes } = values;
  // Opened so, it has the kinds that the controller has published, and none of their records stays behind.
  const { cluster, namespace } = await openCluster(invocation);
  const { client } = cluster;
  const cleaner = new Cleaner(client);
  await cluster.loadWorkloads(values['all-namespaces'] ? undefined : namespace, values.selector);
  const workloads = cluster.selected();
  const namespaces = values['all-namespaces'] ? cluster.scope.targets() : [namespace];
  const marked = only === 'wave' ? [] : await fieldTasks(cleaner, namespaces, workloads, only === 'holds');
  // A selector picks workloads, and a snapshot is shared by all readers.
  const snapshots = only || values.selector ? [] : await snapshotTasks(cluster, namespaces);
  const tasks = [
    ...(only || values.selector
      ? []
      : await publicationTasks(client, values['all-namespaces'] ? undefined : namespace)),
    ...marked,
    ...snapshots,
    ...(only === 'holds' ? [] : await waveTasks(client, cleaner, workloads)),
  ];
  cluster.notes.forEach(remark);
  const removesRecords = snapshots.length > 0 || (!only && workloads.some(({ owned }) => owned.record !== undefined));
  if (yes && removesRecords && !values.force) await refuseIfControllerRuns(client);

  let failed = false;
  for (const task of tasks) if (!(await perform(task, yes))) failed = true;
  if (tasks.length === 0) remark(`There is nothing to clean up${values['all-namespaces'] ? '' : ` in ${namespace}`}.`);
  else if (!yes)
    remark(`Nothing was changed. ${removesRecords ? 'Stop the controller, and then pass' : 'Pass'} --yes to do this.`);
  else {
    const touched = marked.flatMap(({ workload }) => workload ?? []);
    const partitioned = await cleaner.deleteHeldPods(touched);
    const paused = touched.filter((workload) => workload.paused && isHeld(workload.owned)).map(workloadLabel);
    if (partitioned.length > 0)
      remark(`Warning: a partition keeps ${listSome(partitioned)} held: lower it to 0, and run this again`);
    if (paused.length > 0) remark(`Warning: the pods of ${listSome(paused)} stay held until it is resumed`);
  }
  return Number(failed);
}
