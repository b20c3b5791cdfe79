import { isInTheWay, stuckNotice } from '../core/decide/stuck-pods.ts';
import type { Notice } from '../core/model/names.ts';
import type { PodObject } from '../core/model/objects.ts';
import type { Workload } from '../core/model/workload.ts';
import type { Client } from '../kube/client.ts';
import { listEach } from '../kube/list.ts';
import { resources, selectorFor } from '../kube/resources.ts';

export async function findStuckPods(client: Client, workload: Workload, signal?: AbortSignal): Promise<Notice[]> {
  // Expressions are left out: the labels narrow the list enough, and the pods are told apart by their owner.
  const query = { labelSelector: selectorFor(workload.ordered?.selector?.matchLabels) };
  const names: string[] = [];
  await listEach<PodObject>(
    client,
    { resource: resources.Pod, namespace: workload.namespace, query, signal },
    (pod) => {
      if (isInTheWay(pod, workload)) names.push(pod.metadata?.name ?? '');
    },
  );
  return names.length > 0 ? [stuckNotice(workload, names)] : [];
}
