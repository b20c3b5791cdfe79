import { forget } from '../../core/decide/decide.ts';
import { isHeld, released } from '../../core/decide/hold.ts';
import { childLabel } from '../../core/model/child.ts';
import { kinds } from '../../core/model/kinds.ts';
import { sameOwnedFields, type OwnedFields } from '../../core/model/owned-fields.ts';
import { workloadKey, workloadLabel, type Workload } from '../../core/model/workload.ts';
import { writeWaiting } from '../../core/state/waiting.ts';
import type { Client } from '../../kube/client.ts';
import { messageOf } from '../../lib/text.ts';
import { print, remark } from '../shared/output.ts';
import { findWaveLeftovers } from '../shared/wave-leftovers.ts';
import type { Cleaner } from './cleaner.ts';

/** Its parts are done in order, and one that fails stops the rest. */
export interface Task {
  workload: Workload;
  parts: { what: string; act: () => Promise<void> }[];
}

function withoutHold(owned: OwnedFields): OwnedFields {
  return { ...released(owned), waiting: isHeld(owned) ? writeWaiting({}, owned.waiting) : owned.waiting };
}

export async function fieldTasks(
  cleaner: Cleaner,
  namespaces: readonly (string | undefined)[],
  workloads: readonly Workload[],
  holdsOnly: boolean,
): Promise<Task[]> {
  const wanted = (workload: Workload): OwnedFields =>
    holdsOnly ? withoutHold(workload.owned) : forget(workload).owned;
  const pods = await cleaner.heldPods(namespaces);
  return workloads.flatMap((workload) => {
    const held = isHeld(workload.owned);
    const what = [
      held && 'release the hold',
      !sameOwnedFields(wanted(workload), held ? withoutHold(workload.owned) : workload.owned) &&
        "remove swell's annotations",
      !held &&
        kinds[workload.kind].ownsPods &&
        pods.of(workloadKey(workload)).length > 0 &&
        'delete its pods that are still held',
    ].filter(Boolean);
    return what.length > 0
      ? [{ workload, parts: [{ what: what.join(', '), act: () => cleaner.setFields(workload, wanted) }] }]
      : [];
  });
}

/** The owner references go first: without the finalizer, deleting the workload would delete its Secrets. */
export async function waveTasks(client: Client, cleaner: Cleaner, workloads: readonly Workload[]): Promise<Task[]> {
  return (await findWaveLeftovers(client, workloads)).map(({ workload, owned }) => ({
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
