// The decisions on pods that are yet to be made or scheduled.
import type { Notice } from '../model/names.ts';
import type { OwnedFields } from '../model/owned-fields.ts';
import type { Workload } from '../model/workload.ts';
import { stampFor } from '../policy/resolved-references.ts';
import { currentKey } from '../state/hash-keys.ts';
import { beginRollout, writeRollout } from '../state/rollout.ts';
import { blocked, recordFor, type DecisionContext, type PartialDecision } from './context.ts';
import type { Change } from './decision.ts';
import { held, released, releaseNotices } from './hold.ts';
import { configChanged } from './track-rollout.ts';

export function hold({ workload, missing, carriedBy }: DecisionContext): PartialDecision {
  return {
    phase: 'Held',
    reason: `missing ${missing}`,
    notices: [
      { reason: 'SchedulingDisabled', message: `Disabled scheduling due to missing children: ${missing}` },
      { reason: 'ChildMissing', message: `Missing ${missing}: the pods are held until all is there` },
    ],
    change: carriedBy && { action: 'hold', owned: held(workload.owned), events: [] },
  };
}

/** New pods are coming anyway, by a create, a change of template or a release, so they carry the configuration. */
export function stampWithTemplateChange(context: DecisionContext): PartialDecision {
  const { workload, policy, options, resolved, record, changes, missing, carriedBy } = context;
  // A change always goes into the stamp, or taking the rest of this write back would bring the old pods back too.
  const keepsStamp = policy.restartsInPlace || (record ? changes.length === 0 : !policy.needsStamp);
  const stamp = keepsStamp ? workload.owned.stamp : stampFor(resolved, currentKey(options.hashKeys));
  const owned: OwnedFields = { ...released(workload.owned), stamp, record: recordFor(context, stamp, context.next) };
  const edits = changes.filter(({ how }) => how !== 'added');
  if (edits.length > 0 && !missing) owned.rollout = writeRollout(beginRollout(edits), stamp);
  else if (stamp !== workload.owned.stamp) owned.rollout = undefined;

  const stamped = keepsStamp ? [] : [configChanged(stamp, 'its children are there')];
  return {
    ...(missing ? blocked(missing) : { phase: 'Rolling', reason: 'its new pods get the current configuration' }),
    change: carriedBy ? { action: 'stamp', owned, events: [] } : release(workload, owned, ...(missing ? [] : stamped)),
  };
}

export function release(workload: Workload, owned: OwnedFields, ...events: Notice[]): Change {
  return { action: 'release', owned, events: [...releaseNotices(workload), ...events] };
}
