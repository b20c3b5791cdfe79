import { listSome } from '../../lib/text.ts';
import type { Notice } from '../model/names.ts';
import type { Pod } from '../model/pod.ts';
import type { Workload } from '../model/workload.ts';
import type { Inputs } from './context.ts';
import { STATUS_LAG } from './evidence.ts';

const STILL_FOR = 30_000;

/**
 * From when an unready pod of an earlier revision may be what stands in a rollout's way. A healthy rollout lacks a pod
 * nearly all the time, so once it has begun, its status has to stand still before the pods are worth listing.
 */
function stuckFrom({ waitsForReady, progress, statusChangedAt = 0 }: Workload): number {
  if (!waitsForReady || progress.state !== 'rolling' || progress.available >= progress.desired) return Infinity;
  if (progress.updated > 0) return statusChangedAt + STILL_FOR;
  return waitsForReady === 'always' ? 0 : statusChangedAt + STATUS_LAG;
}

/** A StatefulSet waits for an unready pod to become ready, even if the new template is what would fix it. */
export function findStuckPods({ workload, now, ask }: Inputs): { pods: Pod[]; recheckAt?: number } {
  const from = stuckFrom(workload);
  if (from > now) return { pods: [], recheckAt: from };
  const pods = ask('pods') ?? [];
  return {
    pods: pods.filter(
      ({ revision, held, readySince }) => revision !== workload.updateRevision && !held && readySince === undefined,
    ),
  };
}

export function stuckNotices({ namespace }: Workload, pods: readonly Pod[]): Notice[] {
  if (pods.length === 0) return [];
  const names = pods.map(({ name }) => name);
  const command = `kubectl delete pod -n ${namespace} ${names.slice(0, 5).join(' ')}`;
  return [
    {
      reason: 'RolloutStuck',
      message: `A StatefulSet does not replace a pod that is not ready, as ${listSome(names)} is. Run: ${command}`,
    },
  ];
}
