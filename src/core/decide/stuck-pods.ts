import { listSome } from '../../lib/text.ts';
import { HOLD_SCHEDULER, type Notice } from '../model/names.ts';
import type { PodObject } from '../model/objects.ts';
import type { Workload } from '../model/workload.ts';

const STILL_FOR = 30_000;

/**
 * From when an unready pod of an earlier revision may be what stands in a rollout's way. A healthy rollout lacks a pod
 * nearly all the time, so once it has begun, its status has to stand still before the pods are worth listing.
 */
export function stuckFrom({ ordered, progress, statusChangedAt = 0 }: Workload): number {
  if (!ordered || progress.state !== 'rolling' || progress.available >= progress.desired) return Infinity;
  return progress.updated === 0 ? 0 : statusChangedAt + STILL_FOR;
}

/** An ordered StatefulSet waits for an unready pod to become ready, even if the new template is what would fix it. */
export function isInTheWay({ metadata, spec, status }: PodObject, workload: Workload): boolean {
  return (
    metadata?.ownerReferences?.some(({ uid }) => uid === workload.uid) === true &&
    !metadata.deletionTimestamp &&
    metadata.labels?.['controller-revision-hash'] !== workload.ordered?.revision &&
    spec?.schedulerName !== HOLD_SCHEDULER &&
    !status?.conditions?.some((condition) => condition.type === 'Ready' && condition.status === 'True')
  );
}

export function stuckNotice(workload: Workload, names: readonly string[]): Notice {
  const command = `kubectl delete pod -n ${workload.namespace} ${names.slice(0, 5).join(' ')}`;
  return {
    reason: 'RolloutStuck',
    message: `An ordered StatefulSet does not replace a pod that is not ready, as ${listSome(names)} is. Run: ${command}`,
  };
}
