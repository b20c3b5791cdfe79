// The decisions on pods that are yet to be made or scheduled.
import type { Change } from './decision.ts';
import { configChanged } from './follow.ts';
import { currentKey } from './hash-keys.ts';
import { held, released, releaseNotices } from './hold.ts';
import type { Marks } from './marks.ts';
import type { Notice } from './names.ts';
import { stampFor } from './readings.ts';
import { beginRollout, writeRollout } from './rollout-state.ts';
import { blocked, recordFor, type Assessed, type Verdict } from './verdict.ts';
import type { Workload } from './workload.ts';

export function hold({ workload, missing, carriedBy }: Assessed): Verdict {
  return {
    phase: 'Held',
    reason: `missing ${missing}`,
    notices: [
      { reason: 'SchedulingDisabled', message: `Disabled scheduling due to missing children: ${missing}` },
      { reason: 'ChildMissing', message: `Missing ${missing}: the pods are held until all is there` },
    ],
    change: carriedBy && { action: 'hold', marks: held(workload.marks), events: [] },
  };
}

/** New pods are coming anyway, by a create, a change of template or a release, so they carry the configuration. */
export function carry(assessed: Assessed): Verdict {
  const { workload, policy, options, readings, record, changes, missing, carriedBy } = assessed;
  // A change always goes into the stamp, or taking the rest of this write back would bring the old pods back too.
  const keepsStamp = policy.restartsInPlace || (record ? changes.length === 0 : policy.style === 'reloader');
  const stamp = keepsStamp ? workload.marks.stamp : stampFor(readings, currentKey(options.hashKeys));
  const marks: Marks = { ...released(workload.marks), stamp, record: recordFor(assessed, stamp, assessed.next) };
  const edits = changes.filter(({ how }) => how !== 'added');
  if (edits.length > 0 && !missing) marks.rollout = writeRollout(beginRollout(edits), stamp);
  else if (stamp !== workload.marks.stamp) marks.rollout = undefined;

  const stamped = keepsStamp ? [] : [configChanged(stamp, 'its children are there')];
  return {
    ...(missing ? blocked(missing) : { phase: 'Rolling', reason: 'its new pods get the current configuration' }),
    change: carriedBy ? { action: 'stamp', marks, events: [] } : release(workload, marks, ...(missing ? [] : stamped)),
  };
}

export function release(workload: Workload, marks: Marks, ...events: Notice[]): Change {
  return { action: 'release', marks, events: [...releaseNotices(workload), ...events] };
}
