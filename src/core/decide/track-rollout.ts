import { formatDuration } from '../../lib/duration.ts';
import { listSome, printable } from '../../lib/text.ts';
import { formatTime, wholeSecond } from '../../lib/time.ts';
import { rowOf } from '../workload/kinds.ts';
import type { Notice } from '../workload/names.ts';
import { describeCounts } from '../workload/progress.ts';
import type { Workload } from '../workload/workload.ts';
import type { Options } from '../policy/options.ts';
import { isUnfinished, readRollout, type RolloutState } from '../state/rollout.ts';
import type { DecisionContext } from './context.ts';
import { describeSurvivors, describeUntold } from './custom-kinds.ts';
import { CLOCK_SLACK, currentBake, findCrash, findSymptom, hasToBake, isJudged, POLL_PODS } from './health.ts';
import { isPinned } from './pinning.ts';

/** How far the current pod template has gone out, regardless of any change that is due. */
export interface TrackedRollout {
  phase: 'Rolling' | 'Stale' | 'Failed' | 'Current';
  reason: string;
  notices: Notice[];
  /** A step of a config rollout to write down, and what to announce once that is done. */
  update?: { rollout: RolloutState; events: Notice[] };
  recheckAt?: number;
  configErrorSince?: number;
}

interface Deadline {
  /** When the rollout counts as failed, if nothing more happens. */
  failsAt?: number;
  /** Progress that is worth a write. */
  progress?: RolloutState['progress'];
  recheckAt?: number;
}

const CURRENT = 'all pods run on the current configuration';

function deadlineOf(workload: Workload, rollout: RolloutState | undefined, options: Options, now: number): Deadline {
  const { state, updated, available, pastDeadlines, mayBeInherited } = workload.progress;
  if (rollout?.bake) return { failsAt: rollout.bake.first + options.rolloutDeadline + rollout.bake.length };
  if (state === 'unobserved') {
    // Writing the outcome down raises a Deployment's generation, which must not make it look healthy for a moment.
    return rollout?.outcome === 'failed' && rowOf(workload.kind).failsItself ? { failsAt: now } : {};
  }
  if (rowOf(workload.kind).failsItself) {
    if (pastDeadlines) return { failsAt: (rollout?.started ?? Infinity) + workload.progressDeadline };
    if (state !== 'failed') return {};
    return {
      failsAt: mayBeInherited && rollout?.started !== undefined ? rollout.started + workload.progressDeadline : now,
    };
  }
  if (rollout?.started === undefined) {
    return pastDeadlines ? {} : { failsAt: (workload.statusChangedAt ?? Infinity) + options.rolloutDeadline };
  }
  const seen = { at: now, generation: workload.generation, pods: updated + available };
  const last = rollout.progress;
  if (last?.generation === seen.generation && seen.pods <= last.pods)
    return { failsAt: last.at + options.rolloutDeadline };
  // Ten writes for each deadline at most, however many pods there are.
  const writeAt = (last?.at ?? rollout.started) + options.rolloutDeadline / 10;
  return now >= writeAt ? { progress: seen } : { recheckAt: writeAt };
}

function step(
  phase: TrackedRollout['phase'],
  reason: string,
  rollout?: RolloutState,
  ...events: Notice[]
): TrackedRollout {
  return { phase, reason, notices: [], update: rollout && { rollout, events } };
}

function elapsed({ now }: DecisionContext, { started = now }: RolloutState): string {
  return formatDuration(now - started);
}

/** What the workload's own controller has ended the rollout for. Its old pods come back, but not on the old content. */
function describeVerdict({ workload }: DecisionContext, rollout: RolloutState | undefined): string | undefined {
  const { verdict } = workload.progress;
  if (verdict === undefined) return undefined;
  const children = Object.keys(rollout?.from ?? {});
  const advice =
    children.length > 0 ? `; every pod that starts gets the new ${listSome(children)} until that is reverted` : '';
  return printable(`its controller reports ${verdict}${advice}`);
}

function failed(
  context: DecisionContext,
  rollout: RolloutState | undefined,
  failure?: string,
  blameless?: boolean,
): TrackedRollout {
  const counts = describeCounts(context.workload.progress);
  const why = failure ?? describeVerdict(context, rollout);
  const reason = why ?? `the rollout made no progress until its deadline: ${counts}`;
  if (!rollout) return step('Failed', reason);
  const after = { ...rollout, outcome: 'failed' as const, failure, blameless };
  if (rollout.outcome === 'failed') return step('Failed', reason, after);
  const what = rollout.goesBack ? 'The return to the earlier configuration' : 'The rollout of the new configuration';
  const message = `${what} has ${why ? 'failed' : 'stopped making progress'} after ${elapsed(context, rollout)}: ${why ?? counts}`;
  return step('Failed', reason, after, {
    reason: 'RolloutFailed',
    message,
    milestone: { step: 'failed', children: Object.keys(rollout.from) },
  });
}

function pastDeadline(context: DecisionContext, rollout: RolloutState | undefined): TrackedRollout {
  if (!rollout || !isJudged(context, rollout)) return failed(context, rollout);
  const verdict = describeVerdict(context, rollout);
  if (verdict) return failed(context, rollout, verdict);
  const symptom = findSymptom(context, rollout);
  const what = rollout.bake ? 'it did not bake by its deadline' : 'it made no progress until its deadline';
  return failed(
    context,
    rollout,
    `${what}: ${symptom ?? describeCounts(context.workload.progress)}`,
    symptom === undefined || undefined,
  );
}

function complete(context: DecisionContext, rollout: RolloutState, baked?: boolean): TrackedRollout {
  // Content that no pod has baked on is not yet a better place to go back to.
  const after = {
    ...rollout,
    outcome: 'complete' as const,
    baked,
    bake: undefined,
    failure: undefined,
    blameless: undefined,
    good: baked === false ? rollout.good : undefined,
  };
  if (context.workload.progress.isUntold && !rollout.bake)
    return step('Current', CURRENT, after, {
      reason: 'ProgressUnknown',
      message: `Its pod template has the new configuration. ${describeUntold(context.workload)}`,
    });
  const message = `${rollout.goesBack ? 'Went back to the earlier' : 'Rolled out the new'} configuration in ${elapsed(context, rollout)}`;
  // A rollback has been announced as what it is.
  const milestone = rollout.goesBack ? undefined : { step: 'completed' as const, children: Object.keys(rollout.from) };
  return step('Current', CURRENT, after, { reason: 'RolloutComplete', message, milestone });
}

function baking(context: DecisionContext, rollout: RolloutState): TrackedRollout {
  const { workload, policy, options, now } = context;
  if (workload.progress.desired === 0)
    return rollout.failure
      ? failed(context, rollout, rollout.failure, rollout.blameless)
      : complete(context, rollout, false);
  const bake = policy.bake > 0 ? currentBake(context, rollout) : undefined;
  const bakedAt = bake ? bake.since + bake.length : Infinity;
  if (policy.bake === 0 || now >= bakedAt) return complete(context, rollout, true);

  const after = { ...rollout, bake: bake ?? rollout.bake };
  const recheckAt = Math.min(bakedAt, now + POLL_PODS);
  if (rollout.failure) return { ...failed(context, after, rollout.failure, rollout.blameless), recheckAt };
  // A bake that has never been disturbed is let finish, however late this leader comes to it.
  const failsAt =
    after.bake && (!bake || bake.since > bake.first)
      ? after.bake.first + options.rolloutDeadline + policy.bake
      : Infinity;
  if (now >= failsAt) return pastDeadline(context, after);
  const reason = `baking: its pods have to stay available, with no restart, for ${formatDuration(policy.bake)}`;
  return {
    ...step('Rolling', bake ? `${reason}, until ${formatTime(wholeSecond(bakedAt + 999))}` : reason, after),
    recheckAt,
  };
}

function whenDone(context: DecisionContext, rollout: RolloutState | undefined): TrackedRollout {
  if (!rollout) return step('Current', CURRENT);
  // Pods that were stuck on this rollout's content may have come up on whatever replaced it.
  const movedOn = context.changes.some(
    ({ label, is }) =>
      label in rollout.from &&
      !isPinned(context, label) &&
      (rollout.outcome === 'failed' || rollout.from[label] === is),
  );
  if (movedOn) return step('Current', CURRENT, { ...rollout, outcome: 'superseded' });
  const reason = describeSurvivors(context, rollout);
  if (reason)
    return {
      phase: 'Stale',
      reason,
      notices: [{ reason: 'RolloutStale', message: reason }],
      recheckAt: context.now + 6 * POLL_PODS,
    };
  return isJudged(context, rollout) && hasToBake(context, rollout)
    ? baking(context, rollout)
    : complete(context, rollout);
}

function byProgress(context: DecisionContext, rollout: RolloutState | undefined): TrackedRollout {
  const { workload, options, now } = context;
  const { state, obstacle } = workload.progress;
  const counts = describeCounts(workload.progress);
  if (state === 'done') return whenDone(context, rollout);
  // It stays Failed until it has recovered, however its pods come and go.
  if (rollout?.failure)
    return rollout.blameless && state !== 'unobserved'
      ? pastDeadline(context, rollout)
      : failed(context, rollout, rollout.failure, rollout.blameless);
  if (state === 'stale') {
    const reason = `Kubernetes will not replace the old pods by itself, because ${obstacle ?? 'of its settings'}`;
    return {
      phase: 'Stale',
      reason: `${reason} (${counts})`,
      notices: rollout ? [{ reason: 'RolloutStale', message: reason }] : [],
    };
  }
  const { failsAt = Infinity, progress, recheckAt } = deadlineOf(workload, rollout, options, now);
  if (now >= failsAt) return pastDeadline(context, rollout);
  const reason =
    state === 'unobserved'
      ? 'its controller has yet to see the latest change'
      : [counts, obstacle && printable(obstacle)].filter(Boolean).join('; ');
  return {
    ...step('Rolling', reason, rollout && progress && { ...rollout, progress }),
    recheckAt: recheckAt ?? failsAt,
  };
}

export function trackRollout(context: DecisionContext): TrackedRollout {
  const { workload, now } = context;
  const { state, updated, desired } = workload.progress;
  const known = readRollout(workload.owned);
  const counts = describeCounts(workload.progress);
  // It had no pods to bake, and now it has.
  if (known?.baked === false && desired > 0 && isJudged(context, known))
    return step('Rolling', counts, {
      ...known,
      started: now,
      progress: undefined,
      outcome: undefined,
      baked: undefined,
    });
  const rollout = isUnfinished(known) ? known : undefined;

  if (rollout && rollout.started === undefined) {
    const children = Object.keys(rollout.from);
    const cause = `${printable(listSome(children))} changed along with the pod template`;
    return step('Rolling', counts, { ...rollout, started: now }, configChanged(workload.owned.stamp, cause, children));
  }
  if (
    rollout &&
    Math.max(rollout.started ?? 0, rollout.progress?.at ?? 0, rollout.bake?.since ?? 0) > now + CLOCK_SLACK
  ) {
    // The clock has been set back, and the deadline must not move away with it.
    return step(rollout.outcome ? 'Failed' : 'Rolling', counts, {
      ...rollout,
      started: now,
      progress: undefined,
      bake: undefined,
    });
  }

  const mayCrash =
    rollout &&
    isJudged(context, rollout) &&
    (!rollout.failure || rollout.blameless) &&
    state !== 'unobserved' &&
    updated > 0;
  if (!mayCrash) return byProgress(context, rollout);
  const { failure, configErrorSince } = findCrash(context, rollout);
  if (failure) return failed(context, rollout, failure);
  const tracked = byProgress(context, rollout);
  const pollAt = tracked.phase === 'Current' ? Infinity : now + POLL_PODS * (tracked.phase === 'Rolling' ? 1 : 6);
  return { ...tracked, configErrorSince, recheckAt: Math.min(tracked.recheckAt ?? Infinity, pollAt) };
}

/** The message starts as Wave's does, for those who match on it. */
export function configChanged(stamp: string | undefined, cause: string, children?: string[]): Notice {
  return {
    reason: 'ConfigChanged',
    message: `${stamp === undefined ? 'Restarting' : `Configuration hash updated to ${stamp}`}: ${cause}`,
    milestone: children && { step: 'started', children },
  };
}
