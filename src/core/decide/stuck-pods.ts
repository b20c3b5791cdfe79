import { listSome } from '../../lib/text.ts';
import { parseTime } from '../../lib/time.ts';
import type { Notice } from '../workload/names.ts';
import type { Pod } from '../workload/pod.ts';
import type { Workload } from '../workload/workload.ts';
import { readRollout } from '../state/rollout.ts';
import type { Inputs } from './context.ts';
import { STATUS_LAG } from './evidence.ts';
import { POLL_PODS } from './health.ts';
import { isFromRejectedRevision } from './rollback.ts';

const STILL_FOR = 30_000;

/**
 * From when an unready pod of an earlier revision may be what stands in a rollout's way. A healthy rollout lacks a pod
 * nearly all the time, so once it has begun, its status has to stand still before the pods are worth listing.
 */
function stuckFrom({ waitsForReady, progress, statusChangedAt = 0 }: Workload, goesBack: boolean): number {
  if (!waitsForReady || progress.state !== 'rolling' || progress.available >= progress.desired) return Infinity;
  if (goesBack) return 0;
  if (progress.updated > 0) return statusChangedAt + STILL_FOR;
  return waitsForReady === 'always' ? 0 : statusChangedAt + STATUS_LAG;
}

interface Stuck {
  pods: Pod[];
  deletions: Pod[];
  recheckAt?: number;
}

/** Argo evicts no pod while too few are available, not even the unready one that the restart would fix. */
function stuckInRestart({ workload, now, ask }: Inputs): Stuck {
  const { progress, owned, statusChangedAt = 0 } = workload;
  const restartAt = parseTime(owned.restartAt);
  if (restartAt === undefined || progress.available >= progress.desired) return { pods: [], deletions: [] };
  const from = Math.max(restartAt, statusChangedAt) + STILL_FOR;
  if (from > now) return { pods: [], deletions: [], recheckAt: from };
  const pods = (ask('pods') ?? []).filter(
    ({ createdAt, readySince }) => createdAt < restartAt && readySince === undefined,
  );
  return { pods, deletions: [] };
}

/** A StatefulSet waits for an unready pod to become ready, even if the new template is what would fix it. */
export function findStuckPods(inputs: Inputs): Stuck {
  const { workload, policy, now, ask } = inputs;
  if (policy.restartsInPlace) return stuckInRestart(inputs);
  const goesBack = readRollout(workload.owned)?.goesBack !== undefined;
  const from = stuckFrom(workload, goesBack);
  if (from > now) return { pods: [], deletions: [], recheckAt: from };
  const stuck = (ask('pods') ?? []).filter(
    ({ revision, held, readySince }) => revision !== workload.updateRevision && !held && readySince === undefined,
  );
  const deletions = stuck.filter((pod) => pod.pins !== workload.owned.pins && isFromRejectedRevision(inputs, pod));
  return {
    pods: stuck.filter((pod) => !deletions.includes(pod)),
    deletions,
    recheckAt: goesBack ? now + POLL_PODS : undefined,
  };
}

export function stuckNotices({ kind, namespace }: Workload, pods: readonly Pod[]): Notice[] {
  if (pods.length === 0) return [];
  const names = pods.map(({ name }) => name);
  const command = `kubectl delete pod -n ${namespace} ${names.slice(0, 5).join(' ')}`;
  return [
    {
      reason: 'RolloutStuck',
      message: `A ${kind} does not replace a pod that is not ready, as ${listSome(names)} is. Run: ${command}`,
    },
  ];
}
