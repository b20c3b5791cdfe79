import { childKinds, type ChildName } from '../../core/workload/child.ts';
import type { KubeObject } from '../../core/workload/objects.ts';
import type { Workload } from '../../core/workload/workload.ts';
import type { Client } from '../../kube/client.ts';
import { listAll } from '../../kube/list.ts';
import { resources } from '../../kube/resources.ts';

/** A workload with old Wave's finalizer, and the children that old Wave made it the owner of. */
export interface Leftover {
  workload: Workload;
  owned: ChildName[];
}

/** A controlling reference is some operator's: Wave never set one. */
export function isWaveOwner({ uid, controller }: { uid: string; controller?: boolean }, workload: Workload): boolean {
  return uid === workload.uid && controller !== true;
}

/** Only a workload with the finalizer counts, since on any other an owner reference may be meant. */
export async function findWaveLeftovers(client: Client, workloads: readonly Workload[]): Promise<Leftover[]> {
  const lists = new Map<string, KubeObject[]>();
  const leftovers: Leftover[] = [];
  for (const workload of workloads.filter((one) => one.hasWaveFinalizer)) {
    const { namespace } = workload;
    const owned: ChildName[] = [];
    for (const kind of childKinds) {
      const children =
        lists.get(kind + namespace) ??
        (await listAll(client, { resource: resources[kind], namespace, metadataOnly: true }));
      lists.set(kind + namespace, children);
      for (const { metadata } of children) {
        if (metadata?.ownerReferences?.some((owner) => isWaveOwner(owner, workload)))
          owned.push({ kind, namespace, name: metadata.name ?? '' });
      }
    }
    leftovers.push({ workload, owned });
  }
  return leftovers;
}
