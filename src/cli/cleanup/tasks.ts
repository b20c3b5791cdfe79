import { childLabel } from '../../core/child.ts';
import { unmark } from '../../core/decide.ts';
import { isHeld, released } from '../../core/hold.ts';
import { sameMarks, type Marks } from '../../core/marks.ts';
import { messageOf } from '../../core/text.ts';
import { workloadKey, workloadLabel, type Workload } from '../../core/workload.ts';
import { print, remark } from '../output.ts';
import type { Snapshot } from '../snapshot.ts';
import type { Cleaner } from './cleaner.ts';
import { findWaveLeftovers } from '../wave-leftovers.ts';

/** Its parts are done in order, and one that fails stops the rest. */
export interface Task {
  workload: Workload;
  parts: { what: string; act: () => Promise<void> }[];
}

export async function markTasks(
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
export async function waveTasks(snapshot: Snapshot, cleaner: Cleaner, workloads: readonly Workload[]): Promise<Task[]> {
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
export async function perform({ workload, parts }: Task, really: boolean): Promise<boolean> {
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
