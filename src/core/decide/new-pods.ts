// The decisions on pods that are yet to be made or scheduled.
import type { Notice } from '../model/names.ts';
import type { OwnedFields } from '../model/owned-fields.ts';
import type { Workload } from '../model/workload.ts';
import { contentId } from '../state/record.ts';
import { beginRollout, writeRollout } from '../state/rollout.ts';
import { waitingFor, writeWaiting } from '../state/waiting.ts';
import { blocked, type DecisionContext, type PartialDecision } from './context.ts';
import type { Change } from './decision.ts';
import { currentDrift } from './drift.ts';
import { held, released, releaseNotices } from './hold.ts';
import { recordForNext, stampForNext, type NextStamp } from './stamps.ts';
import { configChanged } from './track-rollout.ts';

export function hold({ workload, missing, carriedBy, waiting, now }: DecisionContext): PartialDecision {
  const reason = `missing ${missing}`;
  const owned = {
    ...held(workload.owned),
    waiting: writeWaiting(waitingFor(waiting, 'child', `${reason}; the pods are held`, now), workload.owned.waiting),
  };
  return {
    phase: 'Held',
    reason,
    wait: { cause: 'child', reason },
    notices: [
      { reason: 'SchedulingDisabled', message: `Disabled scheduling due to missing children: ${missing}` },
      { reason: 'ChildMissing', message: `Missing ${missing}: the pods are held until all is there` },
    ],
    change: carriedBy
      ? { action: 'hold', owned, events: [] }
      : { action: 'track', owned: { ...workload.owned, waiting: owned.waiting }, events: [] },
  };
}

function chooseStamp(context: DecisionContext): NextStamp {
  const { workload, policy, record, changes, next } = context;
  const kept = { stamp: workload.owned.stamp };
  if (policy.restartsInPlace || (record ? contentId(next) === contentId(record.children) : !policy.needsStamp))
    return kept;
  const chosen = stampForNext(context);
  // A change always goes into the stamp, or taking the rest of this write back would bring the old pods back too.
  if (!record || changes.length > 0 || chosen.isEarlier) return chosen;
  const sameChildren =
    next.size === record.children.size && [...next.keys()].every((label) => record.children.has(label));
  return sameChildren || kept.stamp === undefined ? kept : chosen;
}

/** New pods are coming anyway, by a create, a change of template or a release, so they carry the configuration. */
export function stampWithTemplateChange(context: DecisionContext): PartialDecision {
  const { workload, changes, missing, carriedBy } = context;
  const { stamp, drift } = chooseStamp(context);
  const obstacle = missing ? blocked(context) : undefined;
  const waiting = waitingFor({ ...context.waiting, drift }, obstacle?.wait?.cause, obstacle?.reason);
  const owned: OwnedFields = {
    ...released(workload.owned),
    stamp,
    record: recordForNext(context, stamp, currentDrift(context)),
    waiting: writeWaiting(waiting, workload.owned.waiting),
  };
  const edits = carriedBy === 'create' ? [] : changes.filter(({ how }) => how !== 'added');
  if (edits.length > 0 && !missing) owned.rollout = writeRollout(beginRollout(edits), stamp);
  else if (stamp !== workload.owned.stamp) owned.rollout = undefined;

  const stamped = missing || stamp === workload.owned.stamp ? [] : [configChanged(stamp, 'its children are there')];
  return {
    ...(obstacle ?? { phase: 'Rolling', reason: 'its new pods get the current configuration' }),
    change: carriedBy ? { action: 'stamp', owned, events: [] } : release(workload, owned, ...stamped),
  };
}

export function release(workload: Workload, owned: OwnedFields, ...events: Notice[]): Change {
  return { action: 'release', owned, events: [...releaseNotices(workload), ...events] };
}
