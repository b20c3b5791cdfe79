import type { V1LabelSelector } from '@kubernetes/client-node';
import type { Notice } from '../core/names.ts';
import type { PodObject } from '../core/objects.ts';
import { isInTheWay, stuckNotice } from '../core/stuck-pods.ts';
import type { Workload } from '../core/workload.ts';
import type { Client } from '../kube/client.ts';
import { listEach } from '../kube/list.ts';
import { resources } from '../kube/resources.ts';

/** Expressions are left out: the labels narrow the list enough, and the pods are told apart by their owner. */
function selectorText(selector: V1LabelSelector | undefined): string {
  return Object.entries(selector?.matchLabels ?? {})
    .map((pair) => pair.join('='))
    .join();
}

export async function findStuckPods(client: Client, workload: Workload, signal?: AbortSignal): Promise<Notice[]> {
  const query = { labelSelector: selectorText(workload.ordered?.selector) };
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
