import type { V1LabelSelector } from '@kubernetes/client-node';
import type { Notice } from '../core/names.ts';
import type { PodObject } from '../core/objects.ts';
import { mayBeStuck, stuckPodsNotice } from '../core/stuck-pods.ts';
import type { Workload } from '../core/workload.ts';
import type { Client } from '../kube/client.ts';
import { listAll } from '../kube/list.ts';
import { resources } from '../kube/resources.ts';

/** Expressions are left out: the labels narrow the list enough, and the pods are told apart by their owner. */
function selectorText(selector: V1LabelSelector | undefined): string {
  return Object.entries(selector?.matchLabels ?? {})
    .map((pair) => pair.join('='))
    .join();
}

/** Looks at the pods of an ordered StatefulSet, if its status suggests that one is in the way. */
export async function findStuckPods(
  client: Client,
  workload: Workload,
  signal?: AbortSignal,
): Promise<Notice | undefined> {
  if (!mayBeStuck(workload)) return undefined;
  const query = { labelSelector: selectorText(workload.ordered?.selector) };
  const pods = await listAll<PodObject>(client, {
    resource: resources.Pod,
    namespace: workload.namespace,
    query,
    signal,
  });
  return stuckPodsNotice(workload, pods);
}
