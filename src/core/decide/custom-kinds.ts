// swell knows nothing of a custom kind's controller, so it takes no more than it must from that one's status.
import { listSome } from '../../lib/text.ts';
import { rowOf } from '../workload/kinds.ts';
import type { Workload } from '../workload/workload.ts';
import { isUnfinished, readRollout, type RolloutState } from '../state/rollout.ts';
import type { DecisionContext } from './context.ts';
import { isBefore, lastChange } from './evidence.ts';

export function describeUntold({ kind }: Workload): string {
  return `swell cannot tell how far this ${kind} has rolled out, since its status lacks observedGeneration or updatedReplicas`;
}

export function hasCounts({ kind, progress }: Workload): true | undefined {
  return (rowOf(kind).custom !== undefined && !progress.isUntold) || undefined;
}

/** Go leaves a count of zero out. So a status that has lost its counts during a rollout says that no pod is updated yet. */
export function withLostCounts(context: DecisionContext): DecisionContext {
  const { workload } = context;
  const { isUntold, desired } = workload.progress;
  const rollout = isUntold && desired > 0 ? readRollout(workload.owned) : undefined;
  if (!rollout?.counted || !isUnfinished(rollout)) return context;
  const progress = { state: 'rolling', desired, updated: 0, available: 0, old: desired } as const;
  return { ...context, workload: { ...workload, progress } };
}

/** A controller may call it done when it has only copied the stamp to the pods, or when it waits for a trigger of its own. */
export function describeSurvivors(context: DecisionContext, rollout: RolloutState): string | undefined {
  const { workload, resolved, changes, now, ask } = context;
  if (!rowOf(workload.kind).custom || workload.progress.isUntold || workload.progress.desired === 0) return undefined;
  const changed = resolved
    .filter(({ reference: { label } }) => label in rollout.from && !changes.some((change) => change.label === label))
    .flatMap(({ child }) => (typeof child === 'object' ? lastChange(child, now) : []));
  const survivors = (ask('pods') ?? []).filter(
    (pod) =>
      pod.stamp !== workload.owned.stamp ||
      pod.containers.some(
        ({ startedAt }) => startedAt !== undefined && changed.some((moment) => isBefore(pod, startedAt, moment)),
      ),
  );
  return survivors.length > 0
    ? `its controller calls the rollout done, but has not restarted ${listSome(survivors.map(({ name }) => name).sort(), 3)}: check its update strategy and its triggers`
    : undefined;
}
