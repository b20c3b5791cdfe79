// Gathers what the checks look at: which pods count, and how far the rollout has got.
import type { Comparison } from '../content/compare.ts';
import { isFromTemplate, type Situation } from '../content/situation.ts';
import type { Policy } from '../policy/policy.ts';
import { isReady, type Pod } from '../workload/pod.ts';
import { hasPods } from '../workload/progress.ts';
import { lastDisturbance, markBake } from './checks/bake.ts';
import type { Trial } from './checks/check.ts';
import { deadlineOf, markProgress } from './checks/progress.ts';
import { healthOf, NO_BASELINE, troubledByTemplate, wasTroubledBefore } from './pod-health.ts';
import type { StagedReaders } from './stages.ts';
import { bakeOf, goesBack, labelsOf, type Rollout, type Running } from './state.ts';
import { advance } from './transitions.ts';

/** A pod that is not even there may be waiting for its predecessor to end. After this long, it is taken not to come. */
const LONGEST_GAP = 300_000;

/** swell looks at the pods of these. Of any other workload, it only follows the status. */
export function isJudged({ pinned, stage }: Policy): boolean {
  return pinned || stage !== undefined;
}

/** A workload that neither has pods nor asks for any costs no list and no watch. */
export function hasPodsToJudge({ policy, workload }: Situation): boolean {
  return isJudged(policy) && hasPods(workload.progress);
}

function bakeTimeOf({ policy, workload }: Situation, rollout: Rollout, staged: StagedReaders): number | undefined {
  const { pinned, stage, references, bake } = policy;
  const children = rollout.changes.length > 0 ? labelsOf(rollout) : references.map(({ label }) => label);
  // A bake that has begun goes on, even if the later stage is deleted.
  const isWaitedFor =
    stage !== undefined && (bakeOf(rollout.status) ?? children.some((label) => staged.hasAbove(label, stage)));
  if (!pinned && !isWaitedFor) return undefined;
  return bake === 0 ? 0 : Math.max(bake, workload.firstKill);
}

/** Those of the rollout's pods whose trouble says nothing about its content. */
function excusedAmong(pods: readonly Pod[], rollout: Rollout): Set<Pod> {
  const { baseline = NO_BASELINE } = rollout;
  // A rollback asks whether the stable content runs on today's template, and a pod that missed its pins does not have it.
  const others = goesBack(rollout) ? pods.filter(({ pinned }) => !pinned) : troubledByTemplate(pods, baseline);
  return new Set([...pods.filter((pod) => wasTroubledBefore(pod, baseline)), ...others]);
}

/**
 * With a dead node, Kubernetes never calls a rollout done. This gives the time from which it counts as out all the same:
 * every pod that is not ready on the new content has to be excused, or unable to run.
 */
function outWithoutAllAt(situation: Situation, rollout: Rollout, all: readonly Pod[], excused: Set<Pod>): number {
  const { workload, now } = situation;
  const { state, desired, available } = workload.progress;
  const { baseline = NO_BASELINE } = rollout;
  const ready = new Set(all.filter((pod) => isFromTemplate(pod, workload.owned) && isReady(pod) && !excused.has(pod)));
  const isLeftOut = (pod: Pod): boolean => excused.has(pod) || healthOf(pod, baseline, now).is === 'cannot run';
  if (state === 'stale' || ready.size === 0 || available < ready.size) return Infinity;
  if (!all.every((pod) => ready.has(pod) || isLeftOut(pod))) return Infinity;
  if (ready.size === all.length && all.length >= desired) return Infinity;
  return all.length >= desired ? now : Math.max(...[...ready].map(lastDisturbance)) + LONGEST_GAP;
}

export function trialOf(
  situation: Situation,
  live: Comparison,
  rollout: Rollout,
  last: Running,
  staged: StagedReaders,
): { trial: Trial; recheckAt: number } {
  const { workload, now } = situation;
  const all = hasPodsToJudge(situation) ? situation.pods() : [];
  const own = all?.filter((pod) => isFromTemplate(pod, workload.owned));
  const excused = excusedAmong(own ?? [], rollout);
  const outAt = workload.progress.state === 'done' ? now : outWithoutAllAt(situation, rollout, all ?? [], excused);
  const isOut = now >= outAt;
  const pods = own?.filter((pod) => !excused.has(pod));
  const bakeTime = bakeTimeOf(situation, rollout, staged);

  // If all the pods were in trouble before, they still have to bake, or nothing would show that the content runs.
  const baking = (pods?.length ? pods : own)?.filter(isReady) ?? [];
  const isReplacingPods = !isOut && workload.progress.old > 0;
  const known = isReplacingPods ? undefined : bakeOf(last);
  const bake = isOut && bakeTime && baking.length > 0 ? markBake(situation, baking, bakeTime, known) : known;
  const status = advance(last, markProgress(situation, last), bake);
  const { baseline = NO_BASELINE } = rollout;
  return {
    trial: {
      situation,
      live,
      rollout,
      status,
      baseline,
      pods,
      isOut,
      deadline: deadlineOf(situation, status),
      bakeTime,
    },
    recheckAt: isOut ? Infinity : outAt,
  };
}
