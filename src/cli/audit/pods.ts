import { ownerKeys } from '../../cluster/pods-by-owner.ts';
import { Label } from '../../core/workload/names.ts';
import type { PodObject } from '../../core/workload/objects.ts';
import { podReferencesOf, type PodReference } from '../../core/workload/pod-references.ts';
import { isActive, slimPod, type Pod } from '../../core/workload/pod.ts';
import { tolerate } from '../../kube/api-error.ts';
import type { Client } from '../../kube/client.ts';
import { listEach } from '../../kube/list.ts';
import { resources } from '../../kube/resources.ts';

/** A pod with what its own spec reads, which for a pod of an old template is not what its workload does. */
export interface AuditedPod extends Pod {
  references: readonly PodReference[];
}

/** By the key of the workload. Nothing if the user may not list pods. */
export async function podsByOwner(client: Client, namespace: string): Promise<Map<string, AuditedPod[]> | undefined> {
  const pods = new Map<string, AuditedPod[]>();
  // The pods of one revision read the same, so they share one list.
  const byRevision = new Map<string, PodReference[]>();
  const keep = (object: PodObject): void => {
    const owners = isActive(object) ? ownerKeys(object) : [];
    if (owners.length === 0) return;
    const { labels, ownerReferences } = object.metadata ?? {};
    const revision = [ownerReferences?.[0]?.uid, labels?.['controller-revision-hash'], labels?.[Label.pinned]].join();
    const references = byRevision.get(revision) ?? podReferencesOf({ containers: [], ...object.spec });
    byRevision.set(revision, references);
    const pod = { ...slimPod(object), references };
    for (const owner of owners) {
      if (!pods.has(owner)) pods.set(owner, []);
      pods.get(owner)?.push(pod);
    }
  };
  return listEach<PodObject>(client, { resource: resources.Pod, namespace }, keep).then(() => pods, tolerate(403));
}
