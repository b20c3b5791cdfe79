import { formatDuration } from '../../lib/duration.ts';
import { listSome, printable } from '../../lib/text.ts';
import { kinds } from '../model/kinds.ts';
import type { Notice } from '../model/names.ts';
import { describeCounts } from '../model/progress.ts';
import type { Workload } from '../model/workload.ts';
import type { Options } from '../policy/options.ts';
import { isUnfinished, readRollout, type RolloutState } from '../state/rollout.ts';
import type { DecisionContext } from './context.ts';

/** How far the current pod template has gone out, regardless of any change that is due. */
export interface TrackedRollout {
  phase: 'Rolling' | 'Stale' | 'Failed' | 'Current';
  reason: string;
  notices: Notice[];
  /** A step of a config rollout to write down, and what to announce once that is done. */
  update?: { rollout: RolloutState; events: Notice[] };
  recheckAt?: number;
}

interface Deadline {
  /** When the rollout counts as failed, if nothing more happens. */
  failsAt?: number;
  /** Progress that is worth a write. */
  progress?: RolloutState['progress'];
  recheckAt?: number;
}

const CLOCK_STEP = 10_000;

function deadlineOf(workload: Workload, rollout: RolloutState | undefined, options: Options, now: number): Deadline {
  const { state, updated, available, pastDeadlines, mayBeInherited } = workload.progress;
  if (state === 'unobserved') {
    // Writing the outcome down raises a Deployment's generation, which must not make it look healthy for a moment.
    return rollout?.outcome === 'failed' && kinds[workload.kind].failsItself ? { failsAt: now } : {};
  }
  if (kinds[workload.kind].failsItself) {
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

export function trackRollout(context: DecisionContext): TrackedRollout {
  const { workload, options, now, changes } = context;
  const known = readRollout(workload.owned);
  const rollout = isUnfinished(known) ? known : undefined;
  const children = Object.keys(rollout?.from ?? {});
  const counts = describeCounts(workload.progress);
  const { state, obstacle } = workload.progress;

  if (rollout && rollout.started === undefined) {
    const cause = `${printable(listSome(children))} changed along with the pod template`;
    const events = [configChanged(workload.owned.stamp, cause, children)];
    return { phase: 'Rolling', reason: counts, notices: [], update: { rollout: { ...rollout, started: now }, events } };
  }
  if (rollout && Math.max(rollout.started ?? 0, rollout.progress?.at ?? 0) > now + CLOCK_STEP) {
    // The clock has been set back, and the deadline must not move away with it.
    return {
      phase: rollout.outcome ? 'Failed' : 'Rolling',
      reason: counts,
      notices: [],
      update: { rollout: { ...rollout, started: now, progress: undefined }, events: [] },
    };
  }
  const elapsed = formatDuration(now - (rollout?.started ?? now));
  const end = (outcome: 'complete' | 'failed', event: Notice): TrackedRollout['update'] =>
    rollout && rollout.outcome !== outcome ? { rollout: { ...rollout, outcome }, events: [event] } : undefined;

  if (state === 'done') {
    // Pods that were stuck on this rollout's content may have come up on whatever replaced it.
    const movedOn = changes.some(
      ({ label, is }) =>
        rollout && label in rollout.from && (rollout.outcome === 'failed' || rollout.from[label] === is),
    );
    const update =
      rollout && movedOn
        ? { rollout: { ...rollout, outcome: 'superseded' as const }, events: [] }
        : end('complete', {
            reason: 'RolloutComplete',
            message: `Rolled out the new configuration in ${elapsed}`,
            milestone: { step: 'completed', children },
          });
    return { phase: 'Current', reason: 'all pods run on the current configuration', notices: [], update };
  }
  if (state === 'stale') {
    const reason = `Kubernetes will not replace the old pods by itself, because ${obstacle ?? 'of its settings'}`;
    return {
      phase: 'Stale',
      reason: `${reason} (${counts})`,
      notices: rollout ? [{ reason: 'RolloutStale', message: reason }] : [],
    };
  }

  const { failsAt = Infinity, progress, recheckAt } = deadlineOf(workload, rollout, options, now);
  if (now >= failsAt) {
    const update = end('failed', {
      reason: 'RolloutFailed',
      message: `The rollout of the new configuration has stopped making progress after ${elapsed}: ${counts}`,
      milestone: { step: 'failed', children },
    });
    return {
      phase: 'Failed',
      reason: `the rollout made no progress until its deadline: ${counts}`,
      notices: [],
      update,
    };
  }
  return {
    phase: 'Rolling',
    reason:
      state === 'unobserved'
        ? 'its controller has yet to see the latest change'
        : [counts, obstacle && printable(obstacle)].filter(Boolean).join('; '),
    notices: [],
    update: rollout && progress && { rollout: { ...rollout, progress }, events: [] },
    recheckAt: recheckAt ?? failsAt,
  };
}

/** The message starts as Wave's does, for those who match on it. */
export function configChanged(stamp: string | undefined, cause: string, children?: string[]): Notice {
  return {
    reason: 'ConfigChanged',
    message: `${stamp === undefined ? 'Restarting' : `Configuration hash updated to ${stamp}`}: ${cause}`,
    milestone: children && { step: 'started', children },
  };
}
