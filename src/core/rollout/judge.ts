// The first step of every reconcile: how is the running rollout doing?
import { formatDuration } from '../../lib/duration.ts';
import { listSome, printable } from '../../lib/text.ts';
import type { Comparison } from '../content/compare.ts';
import { CLOCK_SLACK } from '../content/moment.ts';
import { isPinned, samePins } from '../content/pins.ts';
import type { Situation } from '../content/situation.ts';
import type { Notice } from '../workload/names.ts';
import { describeCounts } from '../workload/progress.ts';
import { PASS, type Finding, type Trial } from './checks/check.ts';
import { runChecks } from './checks/index.ts';
import { byStatus, deadlineOf } from './checks/progress.ts';
import { configChanged, describeUntold } from './notices.ts';
import { baselineOf } from './pod-health.ts';
import type { StagedReaders } from './stages.ts';
import {
  bakeOf,
  failureOf,
  goesBack,
  isUnfinished,
  labelsOf,
  progressMarkOf,
  type Failure,
  type Rollout,
  type Running,
  type State,
} from './state.ts';
import { fail, goOn, leaveUntried, noteStable, startClock, succeed, supersede } from './transitions.ts';
import { hasPodsToJudge, isJudged, trialOf } from './trial.ts';

export interface Judgement {
  state: State;
  /** How far the current template has got, whatever change is due. */
  finding: Finding;
  /** To announce once the state is written. */
  events: Notice[];
}

function hasClockGoneBack(status: Running, now: number): boolean {
  return Math.max(status.started, progressMarkOf(status)?.at ?? 0, bakeOf(status)?.since ?? 0) > now + CLOCK_SLACK;
}

function started(situation: Situation, state: State, rollout: Rollout): Judgement {
  const { workload, now } = situation;
  const isAdmitted = rollout.status.is === 'Admitted';
  const needsBaseline = isAdmitted && hasPodsToJudge(situation) && !rollout.baseline;
  const baseline = needsBaseline ? baselineOf(situation, state) : undefined;
  const cause = `${printable(listSome(labelsOf(rollout)))} changed along with the pod template`;
  return {
    state: startClock(state, rollout, now, baseline),
    finding: { is: 'wait', reason: describeCounts(workload.progress), until: now },
    events: isAdmitted ? [configChanged(workload.owned.stamp, cause, labelsOf(rollout))] : [],
  };
}

/** Pods that were stuck on unpinned content may have come up on whatever has replaced it. */
function isSuperseded({ current, stable }: State, { situation, live, rollout, status }: Trial): boolean {
  const hasMovedOn = live.changes.some(
    ({ label, is }) =>
      !isPinned(current.pins, label) &&
      rollout.changes.some((change) => change.label === label && (status.is === 'Failed' || change.from === is)),
  );
  return situation.workload.progress.state === 'done' && hasMovedOn && samePins(current.pins, (stable ?? current).pins);
}

function failed(state: State, { situation, rollout, status }: Trial, finding: Finding & Failure): Judgement {
  const { reason, blame } = finding;
  const next = fail(state, rollout, status, isJudged(situation.policy) ? { reason, blame } : undefined);
  if (status.is === 'Failed') return { state: next, finding, events: [] };
  const what = goesBack(rollout) ? 'The return to the earlier configuration' : 'The rollout of the new configuration';
  const how = blame === 'content' ? 'failed' : 'stopped making progress';
  const why = blame === 'content' ? reason : describeCounts(situation.workload.progress);
  const message = `${what} has ${how} after ${formatDuration(situation.now - status.started)}: ${why}`;
  const milestone = { step: 'failed' as const, children: labelsOf(rollout) };
  return { state: next, finding, events: [{ reason: 'RolloutFailed', message, milestone }] };
}

function completeNotice({ situation: { workload, now }, rollout, status }: Trial, isUntried: boolean): Notice {
  if (workload.progress.isUntold && !bakeOf(status)) {
    const message = `Its pod template has the new configuration. ${describeUntold(workload)}`;
    return { reason: 'ProgressUnknown', message };
  }
  const time = formatDuration(now - status.started);
  // A rollback has been announced as what it is, so its end is no milestone.
  if (goesBack(rollout))
    return { reason: 'RolloutComplete', message: `Went back to the earlier configuration in ${time}` };
  const milestone = { step: 'completed' as const, children: labelsOf(rollout) };
  const message = isUntried
    ? 'Its pod template has the new configuration, but it has no pods to try it. That is judged once it has some'
    : `Rolled out the new configuration in ${time}`;
  return { reason: 'RolloutComplete', message, milestone };
}

function passed(state: State, trial: Trial): Judgement {
  const { situation, rollout, status, bakeTime } = trial;
  const hasNoPods = bakeTime !== undefined && situation.workload.progress.desired === 0;
  // Scaling down cures nothing.
  if (hasNoPods && failureOf(rollout)) return { state, finding: PASS, events: [] };
  const isUntried = hasNoPods && !goesBack(rollout);
  return {
    state: isUntried
      ? leaveUntried(state, rollout, status)
      : succeed(state, rollout, status, bakeTime !== undefined && !hasNoPods),
    finding: byStatus(situation, deadlineOf(situation, undefined)),
    events: [completeNotice(trial, isUntried)],
  };
}

export function judge(situation: Situation, state: State, live: Comparison, staged: StagedReaders): Judgement {
  const { workload, policy, now } = situation;
  const { rollout } = state;
  if (rollout?.status.is === 'Untried' && workload.progress.desired > 0 && isJudged(policy))
    return started(situation, state, rollout);
  if (!isUnfinished(rollout)) {
    const finding = byStatus(situation, deadlineOf(situation, undefined));
    return { state: noteStable(state, workload.progress), finding, events: [] };
  }
  if (rollout.status.is === 'Admitted' || hasClockGoneBack(rollout.status, now))
    return started(situation, state, rollout);

  const { trial, recheckAt } = trialOf(situation, live, rollout, rollout.status, staged);
  if (isSuperseded(state, trial)) return { state: supersede(state, rollout, trial.status), finding: PASS, events: [] };
  const checked = runChecks(trial);
  const finding = { ...checked, until: Math.min(checked.until ?? Infinity, recheckAt) };
  switch (finding.is) {
    case 'fail':
      return failed(state, trial, finding);
    case 'pass':
      return passed(state, trial);
    default:
      return { state: goOn(state, rollout, trial.status), finding, events: [] };
  }
}
