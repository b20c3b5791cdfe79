import { childLabel } from '../../core/child.ts';
import { unmark } from '../../core/decide.ts';
import { isHeld, released } from '../../core/hold.ts';
import { sameMarks, type Marks } from '../../core/marks.ts';
import { LEASE_LABELS } from '../../core/names.ts';
import { listSome, messageOf } from '../../core/text.ts';
import { workloadKey, workloadLabel, type Workload } from '../../core/workload.ts';
import { tolerate } from '../../kube/api-error.ts';
import type { Client } from '../../kube/client.ts';
import type { LeaseObject } from '../../kube/lease.ts';
import { listAll } from '../../kube/list.ts';
import { resources, selectorFor } from '../../kube/resources.ts';
import { Cleaner } from '../cleaner.ts';
import { clusterSettings, decisionFlags } from '../decision-flags.ts';
import { choice, parseCommandLine, toggle } from '../flag.ts';
import { print, remark } from '../output.ts';
import { connect, connectionFlags, selectionFlags } from '../session.ts';
import { Snapshot } from '../snapshot.ts';
import { findWaveLeftovers } from '../wave-leftovers.ts';

export const usage = {
  name: 'swell cleanup',
  summary: "Releases all holds, and removes swell's records and what old Wave left behind. No running pod restarts.",
  flags: {
    yes: { ...toggle('do it; without this it only shows what it would do'), short: 'y' },
    only: choice(['holds', 'wave'], "just release holds, or just remove old Wave's owner references and finalizer"),
    force: toggle('remove records even though a swell controller holds a Lease'),
    ...connectionFlags,
    ...selectionFlags,
    ...decisionFlags,
  },
  epilogue: `Examples:
  swell cleanup -A                      # after uninstalling: what is left?
  swell cleanup -A --yes
  swell cleanup -A --only wave --yes    # safe while swell runs`,
};

/** Its parts are done in order, and one that fails stops the rest. */
interface Task {
  workload: Workload;
  parts: { what: string; act: () => Promise<void> }[];
}

const LEASE_FRESH = 30_000;

/** A controller that finds a record gone, and a stamp that is Wave's or older than the record, rolls the workload. */
async function refuseIfControllerRuns(client: Client): Promise<void> {
  const labelSelector = selectorFor(LEASE_LABELS);
  const leases = await listAll<LeaseObject>(client, { resource: resources.Lease, query: { labelSelector } }).catch(
    tolerate(403),
  );
  const held = leases?.find(
    ({ spec }) => spec?.holderIdentity && Date.now() - Date.parse(spec.renewTime ?? '') < LEASE_FRESH,
  );
  if (!held) return;
  const where = held.metadata?.namespace ?? '';
  throw new Error(
    `swell is running in ${where}, and would restart workloads whose record has gone. Stop it first, or pass --force if it acts elsewhere`,
  );
}

async function markTasks(
  cleaner: Cleaner,
  namespaces: readonly (string | undefined)[],
  workloads: readonly Workload[],
  holdsOnly: boolean,
): Promise<Task[]> {
  const wanted = (workload: Workload): Marks => (holdsOnly ? released(workload.marks) : unmark(workload).marks);
  const pods = await cleaner.heldPods(namespaces);
  return workloads.flatMap((workload) => {
    const held = isHeld(workload.marks);
    const what = [
      held && 'release the hold',
      !sameMarks(wanted(workload), held ? released(workload.marks) : workload.marks) && "remove swell's annotations",
      !held && pods.of(workloadKey(workload)).length > 0 && 'delete its pods that are still held',
    ].filter(Boolean);
    return what.length > 0
      ? [{ workload, parts: [{ what: what.join(', '), act: () => cleaner.setMarks(workload, wanted) }] }]
      : [];
  });
}

/** The owner references go first: without the finalizer, deleting the workload would delete its Secrets. */
async function waveTasks(snapshot: Snapshot, cleaner: Cleaner, workloads: readonly Workload[]): Promise<Task[]> {
  return (await findWaveLeftovers(snapshot, workloads)).map(({ workload, owned }) => ({
    workload,
    parts: [
      ...owned.map((child) => ({
        what: `remove old Wave's owner reference from ${childLabel(child, workload.namespace)}`,
        act: () => cleaner.disown(child, workload),
      })),
      { what: "remove old Wave's finalizer", act: () => cleaner.removeFinalizer(workload) },
    ],
  }));
}

/** Gives whether all of it went through. */
async function perform({ workload, parts }: Task, really: boolean): Promise<boolean> {
  const who = `${workloadLabel(workload)} in ${workload.namespace}`;
  try {
    for (const { what, act } of parts) {
      if (really) await act();
      print([`${who}: ${really ? `${what}: done` : `would ${what}`}`]);
    }
    return true;
  } catch (error) {
    remark(`${who}: ${messageOf(error)}`);
    return false;
  }
}

export async function run(argv: readonly string[]): Promise<number> {
  const { values } = parseCommandLine(usage, argv) ?? {};
  if (!values) return 0;
  const { only, yes } = values;
  const settings = clusterSettings(values);
  const { client, namespace } = connect(values);
  const snapshot = new Snapshot(client, settings);
  const cleaner = new Cleaner(client);
  await snapshot.loadWorkloads(values['all-namespaces'] ? undefined : namespace, values.selector);
  const workloads = snapshot.workloads().filter((workload) => snapshot.isSelected(workload));
  const marked =
    only === 'wave'
      ? []
      : await markTasks(
          cleaner,
          values['all-namespaces'] ? snapshot.scope.targets() : [namespace],
          workloads,
          only === 'holds',
        );
  const tasks = [...marked, ...(only === 'holds' ? [] : await waveTasks(snapshot, cleaner, workloads))];
  snapshot.notes.forEach(remark);
  const removesRecords = !only && workloads.some(({ marks }) => marks.record !== undefined);
  if (yes && removesRecords && !values.force) await refuseIfControllerRuns(client);

  let failed = false;
  for (const task of tasks) if (!(await perform(task, yes))) failed = true;
  if (tasks.length === 0) remark(`There is nothing to clean up${values['all-namespaces'] ? '' : ` in ${namespace}`}.`);
  else if (!yes)
    remark(`Nothing was changed. ${removesRecords ? 'Stop the controller, and then pass' : 'Pass'} --yes to do this.`);
  else {
    const touched = marked.map(({ workload }) => workload);
    const partitioned = await cleaner.sweep(touched);
    const paused = touched.filter((workload) => workload.paused && isHeld(workload.marks)).map(workloadLabel);
    if (partitioned.length > 0)
      remark(`Warning: a partition keeps ${listSome(partitioned)} held: lower it to 0, and run this again`);
    if (paused.length > 0) remark(`Warning: the pods of ${listSome(paused)} stay held until it is resumed`);
  }
  return Number(failed);
}
