// Kubernetes calls a rollout done when its pods have been Ready for an instant. Of one that is judged, swell asks more.

import { formatDuration } from '../../lib/duration.ts';
import { startTimes, type Container, type Pod } from '../workload/pod.ts';
import type { Bake, RolloutState } from '../state/rollout.ts';
import { podsWithStamp, type DecisionContext } from './context.ts';

const MAX_RESTARTS = 3;
const CONFIG_ERROR = 'CreateContainerConfigError';
const CONFIG_ERROR_TIME = 30_000;
/** Pods are not watched, and a restart need not show in the workload's status. */
export const POLL_PODS = 5000;
/** How far swell's clock may be from the API server's, or from what it was a moment ago. */
export const CLOCK_SLACK = 10_000;

export function isJudged({ policy }: DecisionContext, rollout: RolloutState): boolean {
  return !rollout.goesBack && (policy.pinned || policy.stage !== undefined);
}

export function hasToBake({ policy, peers }: DecisionContext, rollout: RolloutState): boolean {
  const { pinned, stage, references } = policy;
  // A bake that has begun goes on, even if the later stage is deleted.
  if (pinned || rollout.bake) return true;
  const changed = Object.keys(rollout.from);
  const children = changed.length > 0 ? changed : references.map(({ label }) => label);
  return stage !== undefined && children.some((label) => peers?.staged.hasAbove(label, stage));
}

function containersOf(pods: readonly Pod[]): (Container & { where: string })[] {
  return pods.flatMap((pod) =>
    pod.containers.map((one) => ({ ...one, where: `container ${one.name} of pod ${pod.name}` })),
  );
}

function describeRestarts({ where, restarts, exitCode }: Container & { where: string }): string {
  const times = restarts === 1 ? 'once' : `${restarts} times`;
  return `${where} has restarted ${times}${exitCode === undefined ? '' : `, with exit code ${exitCode}`}`;
}

/** Trouble that fails a rollout at once. */
export function findCrash(
  context: DecisionContext,
  { started = 0 }: RolloutState,
): { failure?: string; configErrorSince?: number } {
  const { history, uptime } = context;
  // Going back to earlier content brings old pods back, whose restarts are not this rollout's.
  const pods = podsWithStamp(context)?.filter(
    ({ createdAt, readySince }) => createdAt >= started - CLOCK_SLACK || readySince === undefined,
  );
  const containers = containersOf(pods ?? []);
  const crashing = containers.find(({ restarts }) => restarts >= MAX_RESTARTS);
  if (crashing) return { failure: describeRestarts(crashing) };
  const stuck = containers.find(({ waitingReason }) => waitingReason === CONFIG_ERROR);
  const configErrorSince = stuck && (history.configErrorSince ?? uptime);
  const isOver = stuck && uptime - (configErrorSince ?? uptime) >= CONFIG_ERROR_TIME;
  return {
    configErrorSince,
    failure: isOver ? `${stuck.where} has been in ${CONFIG_ERROR} for ${formatDuration(CONFIG_ERROR_TIME)}` : undefined,
  };
}

/** What a container that got as far as its configuration shows. Nothing if the trouble is a node, an image or a quota. */
export function findSymptom(context: DecisionContext, { bake }: RolloutState): string | undefined {
  const containers = containersOf(podsWithStamp(context) ?? []);
  const restarted = containers.find(({ restarts, ready }) => restarts > 0 && (!ready || bake));
  if (restarted) return describeRestarts(restarted);
  const unready = containers.find(
    ({ ready, startedAt, waitingReason }) => !ready && (startedAt !== undefined || waitingReason === CONFIG_ERROR),
  );
  if (unready) return `${unready.where} is not ready`;
  return bake && bake.since > bake.first && context.workload.progress.state === 'done'
    ? 'its pods keep going unready'
    : undefined;
}

/** The bake as it stands now that Kubernetes calls the rollout done. Nothing if the pods say otherwise. */
export function currentBake(context: DecisionContext, { bake }: RolloutState): Bake | undefined {
  const { policy, now } = context;
  const pods = podsWithStamp(context);
  if (!pods) return bake;
  if (pods.length === 0 || pods.some(({ readySince }) => readySince === undefined)) return undefined;
  const latestOf = (pod: Pod): number => Math.max(pod.createdAt, pod.readySince ?? 0, ...startTimes(pod));
  const restarts = containersOf(pods).reduce((sum, container) => sum + container.restarts, 0);
  // Pods that scaling adds do not start the time again, unless they restart.
  const baking = pods.filter(({ createdAt }) => bake && createdAt <= bake.mark);
  const isUndisturbed =
    bake && baking.length > 0 && restarts <= bake.restarts && baking.every((pod) => latestOf(pod) <= bake.mark);
  if (isUndisturbed) return { ...bake, length: policy.bake };
  const mark = pods.reduce((latest, pod) => Math.max(latest, latestOf(pod)), 0);
  return { first: bake?.first ?? now, since: now, length: policy.bake, mark, restarts };
}
