import { HOLD_SCHEDULER, type Notice } from './names.ts';
import type { PodObject } from './objects.ts';
import { listSome } from './text.ts';
import type { Workload } from './workload.ts';

/** Whether an unready pod of an earlier revision could be standing in the way of this workload's rollout. */
export function mayBeStuck({ ordered, progress }: Workload): boolean {
  return ordered !== undefined && progress.state === 'rolling' && progress.available < progress.desired;
}

/** An ordered StatefulSet waits for an unready pod to become ready, even if the new template is what would fix it. */
export function stuckPodsNotice(workload: Workload, pods: readonly PodObject[]): Notice | undefined {
  const names = pods
    .filter(
      ({ metadata, spec, status }) =>
        metadata?.ownerReferences?.some(({ uid }) => uid === workload.uid) &&
        !metadata.deletionTimestamp &&
        metadata.labels?.['controller-revision-hash'] !== workload.ordered?.revision &&
        spec?.schedulerName !== HOLD_SCHEDULER &&
        !status?.conditions?.some((condition) => condition.type === 'Ready' && condition.status === 'True'),
    )
    .map(({ metadata }) => metadata?.name ?? '')
    .sort();
  if (names.length === 0) return undefined;
  const command = `kubectl delete pod -n ${workload.namespace} ${names.slice(0, 5).join(' ')}`;
  return {
    reason: 'RolloutStuck',
    message: `An ordered StatefulSet does not replace a pod that is not ready, as ${listSome(names)} is. Run: ${command}`,
  };
}
