// The decisions on a workload whose pods stay as they are unless swell restarts them.
import { listSome, printable } from '../../lib/text.ts';
import { formatTime, parseTime, wholeSecond } from '../../lib/time.ts';
import type { Notice } from '../workload/names.ts';
import { formatMoment } from '../state/moment.ts';
import { withPins, writePins } from '../content/pins.ts';
import { contentId, formatEntry } from '../state/record.ts';
import { closeRevision } from '../state/revisions.ts';
import { beginRollout, isUnfinished, readRollout, writeRollout } from '../state/rollout.ts';
import { waitingFor, writeWaiting, type Drift, type Waiting } from '../state/waiting.ts';
import { adopted, adoptionOf } from './adoption.ts';
import { afterRollout, observe } from './back-off.ts';
import { immutableNotice, withCaveats } from './caveats.ts';
import { describeChanges } from './compare.ts';
import { blocked, recordFor, type DecisionContext, type PartialDecision } from './context.ts';
import { hasCounts, withLostCounts } from './custom-kinds.ts';
import { isWrittenDown, type Wait } from './decision.ts';
import { currentDrift, describeDrift, driftedPods, endOfDrift, remembering } from './drift.ts';
import { STATUS_LAG } from './evidence.ts';
import { released } from './hold.ts';
import { pace } from './pace.ts';
import { describePinChange, isPinned, nextPins, withPinWarnings } from './pinning.ts';
import { findEchoes } from './restart-loop.ts';
import { lastGoodOf, planRollback } from './rollback.ts';
import { freshStamp, recordForNext, stampForNext, type NextStamp } from './stamps.ts';
import { findStuckPods, stuckNotices } from './stuck-pods.ts';
import { configChanged, trackRollout } from './track-rollout.ts';
import { rolledBackNotice, waitingAfterRollout, withheldObstacle } from './withhold.ts';

/** A rollout that is due. */
interface Due {
  cause: string;
  /** Labels of the children that it is for. */
  children: string[];
  drift?: Drift;
  /** The content is the template's, and some pods do not have it. */
  driftedPods?: string[];
  /** The content is the template's, and only the pins change. */
  pinsAlone?: boolean;
}

export function decideForRunningPods(given: DecisionContext): PartialDecision {
  // Even while a child is missing: without a record, a change to one of the others would go unnoticed.
  const adoption = given.record ? undefined : adoptionOf(given);
  const context = withLostCounts(adoption ? adopted(given, adoption) : given);
  const decision = rollIfDue(context);
  // A fix that can go out at once is better than going back first.
  const rollback =
    decision.change?.action === 'roll' || decision.change?.events.length ? undefined : planRollback(context);
  if (typeof rollback === 'object') return { ...decision, wait: undefined, notices: [], ...rollback };
  const isExplained = rollback !== undefined && decision.phase === 'Failed';
  return isExplained
    ? { ...decision, reason: `${decision.reason}; it is not rolled back, because ${rollback}` }
    : decision;
}

function rollIfDue(context: DecisionContext): PartialDecision {
  const { record, changes, resolved, missing, now } = context;
  const drift = currentDrift(context);
  if (missing) return stay(context, drift, blocked(context));
  // Once it is noted that nothing is withheld any more, the pins come off with the same rollout that brings the change.
  if (context.policy.lingers && context.withheld.size === 0 && !context.approved)
    return stay(context, drift, { phase: 'Pending', reason: 'its pins are about to change' });
  if (!record) {
    // With no record, any child may be the one that changed.
    const children = resolved.filter(({ keys }) => keys).map(({ reference }) => reference.label);
    return rollOrWait(context, { cause: 'swell has no record of what its pods read', children });
  }
  if (changes.length > 0)
    return rollOrWait(context, { cause: describeChanges(changes), children: changes.map(({ label }) => label), drift });
  const pins = nextPins(context);
  if (writePins(pins) !== context.workload.owned.pins)
    return rollOrWait(context, { ...describePinChange(context, pins), drift, pinsAlone: true });
  // While it is open, the live content is withheld, and pods that missed their pins are reported as they are.
  if (drift?.until === undefined) return stay(context, drift);

  const pods = driftedPods(context, drift);
  if (pods.length > 0)
    return rollOrWait(context, { cause: describeDrift(drift), children: drift.children, drift, driftedPods: pods });
  // The copy of a workload has yet to adopt the pods that its original left behind.
  const { state, desired, updated, old } = context.workload.progress;
  if (context.waiting.drift && (state === 'unobserved' || updated + old < desired)) return stay(context, drift);
  // A clock that is behind the API server's must not keep the drift open.
  const settledAt = drift.until + STATUS_LAG + 1000;
  if (now >= settledAt || settledAt - now > 2 * STATUS_LAG) return stay(context);
  const decision = stay(context, drift);
  return { ...decision, recheckAt: Math.min(decision.recheckAt ?? Infinity, settledAt) };
}

function waitingAfter(
  context: DecisionContext,
  drift: Drift | undefined,
  wait: Wait | undefined,
  reason = '',
): Waiting {
  const { now, live } = context;
  const rejected = [...(context.waiting.rejected ?? [])].map(
    ([label, one]) => [label, { ...one, at: one.at ?? wholeSecond(now) }] as const,
  );
  // An approval is for a change that waits, and ends with the wait.
  const waiting = {
    ...context.waiting,
    rejected: new Map(rejected),
    content: undefined,
    approved: wait && context.waiting.approved,
  };
  if (wait && isWrittenDown(wait.cause)) {
    const content = wait.cause === 'child' ? undefined : contentId(live.next);
    return waitingFor({ ...waiting, drift, content }, wait.cause, reason, now);
  }
  // A failed write is tried again after a short wait, and has not gone through yet.
  const kept = wait && waiting.for === 'write' ? waiting : waitingFor(waiting, undefined);
  return { ...kept, drift: waiting.drift && drift };
}

/** No rollout starts. The record, the state of the last rollout and the wait are still kept up to date. */
function stay(context: DecisionContext, drift?: Drift, given?: PartialDecision, waitReason?: string): PartialDecision {
  const { workload, record, unknownKey, waiting } = context;
  const { update, configErrorSince, ...tracked } = trackRollout(context);
  const withheld = given ? undefined : withheldObstacle(context, tracked);
  const obstacle = given ?? withheld;
  const owned = released(workload.owned);
  if (record) owned.record = recordFor(context, owned.stamp, context.standing);
  if (update) owned.rollout = writeRollout(update.rollout, owned.stamp);
  owned.waiting = writeWaiting(
    waitingAfter(context, drift, obstacle?.wait, waitReason ?? obstacle?.wait?.reason),
    owned.waiting,
  );
  const events = [...(update?.events ?? [])];
  const undone = new Map([...(waiting.rejected ?? [])].filter(([, { at }]) => at === undefined));
  if (undone.size > 0) events.push(rolledBackNotice(undone));
  if (unknownKey) {
    const message =
      'Its record was made under a hash key that swell does not have. It is taken over as it is: a change made since may not have reached the pods';
    events.push({ reason: 'UnknownHashKey', message });
  }
  const stuck =
    context.explain === true || isUnfinished(readRollout(workload.owned)) ? findStuckPods(context) : undefined;
  const decision = withCaveats(context, {
    ...tracked,
    ...obstacle,
    ...(given &&
      tracked.phase === 'Failed' && {
        reason: `${given.reason}; its last rollout has failed: ${tracked.reason}`,
        hasFailed: true,
      }),
    history: {
      ...remembering(obstacle?.history ?? { ...context.history, due: undefined }, drift, owned),
      configErrorSince,
    },
    notices: [...(obstacle?.notices ?? []), ...tracked.notices, ...stuckNotices(workload, stuck?.pods ?? [])],
    recheckAt: Math.min(tracked.recheckAt ?? Infinity, obstacle?.recheckAt ?? Infinity, stuck?.recheckAt ?? Infinity),
    deletions: stuck?.deletions,
    phaseButForWithheld: withheld && tracked.phase,
    change: { action: owned.record === workload.owned.record ? 'track' : 'record', owned, events },
  });
  return withPinWarnings(context, decision);
}

/** The stamp that replaces every pod which does not have the next content, and as few others as can be. */
function stampForRollout(context: DecisionContext, due: Due, pins: string | undefined): NextStamp {
  if (due.pinsAlone) return { stamp: context.workload.owned.stamp };
  if (due.driftedPods) return { stamp: freshStamp(context, undefined, due.drift) };
  const { stamp, drift: open } = stampForNext(context);
  const drift = open && { ...open, until: endOfDrift(context, open) };
  const isSpoilt =
    (stamp === context.workload.owned.stamp && pins === context.workload.owned.pins) ||
    (drift && driftedPods(context, drift, { stamp, pins }).length > 0);
  return isSpoilt ? { stamp: freshStamp(context, stamp, drift) } : { stamp, drift };
}

function rollOrWait(context: DecisionContext, due: Due): PartialDecision {
  const { workload, policy, options, now, uptime, changes, next } = context;
  const { cause, children } = due;
  const pins = writePins(nextPins(context));
  const signature =
    (pins ?? '') +
    [...next].map(([label, entry]) => label + formatEntry(entry)).join() +
    (due.driftedPods ? (formatMoment(due.drift?.since) ?? '') : '');
  const history = observe(context.history, signature, policy.settle, options, uptime);
  const echoes = findEchoes(context);
  const paced = pace({ ...context, history }, children, cause, echoes);
  const { wait, restless, recheckAt } = paced;
  const notices = [
    ...paced.notices,
    ...immutableNotice(changes.filter((one) => one.replacesImmutable).map(({ label }) => label)),
  ];
  if (wait) {
    const written = `a rollout for ${printable(listSome(children)) || 'its opt-in'} is ${wait.summary ?? wait.reason}`;
    return stay(
      context,
      due.drift,
      { phase: 'Pending', reason: `${cause}; ${wait.reason}`, wait, notices, history, recheckAt },
      written,
    );
  }

  const owned = withPins(released(workload.owned), pins);
  let drift: Drift | undefined;
  if (policy.restartsInPlace) owned.restartAt = nextRestart(owned.restartAt, now);
  else {
    // The record moved on without the stamp, and the children are now back to what the stamp was made from.
    const isStamped =
      changes.every(({ how }) => how === 'added') &&
      !due.driftedPods &&
      pins === workload.owned.pins &&
      stampForNext(context).stamp === owned.stamp;
    if (isStamped && context.record) return stay({ ...context, standing: next });
    ({ stamp: owned.stamp, drift } = stampForRollout(context, due, pins));
  }
  owned.record = recordForNext(context, owned.stamp, due.drift);
  owned.rollout = writeRollout(
    { ...beginRollout(changes, now), good: lastGoodOf(context), echoes: echoes.count, counted: hasCounts(workload) },
    owned.stamp,
  );
  owned.revisions = closeRevision(workload.owned);
  owned.waiting = writeWaiting(waitingAfterRollout(context), owned.waiting);
  const changed = context.record ? children : [];
  const events = [
    configChanged(policy.restartsInPlace || due.pinsAlone ? undefined : owned.stamp, cause, changed),
    ...revertNotices(context, due),
  ];
  return {
    phase: 'Rolling',
    reason: cause,
    notices,
    history: remembering(history, due.drift, workload.owned),
    change: {
      action: 'roll',
      owned,
      events,
      history: remembering(afterRollout(history, changed, restless, uptime), drift, owned),
    },
  };
}

/** The field counts whole seconds, and has to differ from its last value. */
function nextRestart(last: string | undefined, now: number): string {
  return formatTime(Math.max(Math.ceil(now / 1000) * 1000, (parseTime(last) ?? 0) + 1000));
}

function revertNotices(context: DecisionContext, { children, driftedPods: pods }: Due): Notice[] {
  const { workload, changes } = context;
  const last = readRollout(workload.owned);
  const isCutShort = isUnfinished(last) && workload.progress.state !== 'done';
  const reverted = pods
    ? children
    : changes
        .filter(({ label, is }) => isCutShort && last.from[label] === is && !isPinned(context, label))
        .map(({ label }) => label);
  if (reverted.length === 0) return [];
  const what = pods ? `after ${listSome(pods)} had started on the other content` : 'during an unfinished rollout';
  return [
    {
      reason: 'ConfigReverted',
      message: `${printable(listSome(reverted))} was reverted ${what}. Every pod that got that content is replaced`,
    },
  ];
}
