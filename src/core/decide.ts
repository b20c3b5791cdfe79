import { compare } from './compare.ts';
import { carry, hold, release } from './decide-new-pods.ts';
import { judgeRunning } from './decide-running.ts';
import type { Change, Decision, Situation } from './decision.ts';
import { isHeld, released, shouldHold } from './hold.ts';
import { sameMarks, type Marks } from './marks.ts';
import { Annotation, type Notice } from './names.ts';
import { MAX_CHILDREN, type Policy } from './policy.ts';
import { describeMissing, takeReadings, unavailableNotices } from './readings.ts';
import { readRecord } from './record.ts';
import type { Assessed, Verdict } from './verdict.ts';
import type { Workload } from './workload.ts';

/** The one decision: the webhook, the reconciler and the CLI all come here. */
export function decide(situation: Situation): Decision {
  const { workload, policy, children, options } = situation;
  const problems = policy.problems.map((message): Notice => ({ reason: 'InvalidAnnotation', message }));
  const conclude = (verdict: Verdict, assessed?: Assessed): Decision => ({
    readings: assessed?.readings ?? [],
    changes: assessed?.changes ?? [],
    history: { ...situation.history, due: undefined },
    ...verdict,
    notices: [
      ...(verdict.notices ?? []),
      ...problems,
      ...unavailableNotices(workload.namespace, assessed?.readings ?? [], options),
    ],
    change: verdict.change && !sameMarks(verdict.change.marks, workload.marks) ? verdict.change : undefined,
  });

  const record = readRecord(workload.marks);
  if (record === 'newer') return conclude(leaveAlone(`its ${Annotation.record} comes from a newer release of swell`));
  if (!policy.style) return conclude({ reason: 'it has not opted in', change: unmark(workload) });
  if (policy.references.length > MAX_CHILDREN) {
    return conclude(
      leaveAlone(`it has ${policy.references.length} children, over the limit of ${MAX_CHILDREN}`, workload),
    );
  }

  const readings = takeReadings(workload.namespace, policy.references, children, options);
  const comparison = compare(record, readings, policy, options.hashKeys, situation.earlier);
  const assessed: Assessed = { ...situation, ...comparison, record, readings, missing: describeMissing(readings) };
  const verdict = judge(assessed);
  if (verdict.change && !fits(verdict.change.marks, workload)) {
    return conclude(leaveAlone('its record would not fit in the 256 KiB that annotations may take', workload));
  }
  return conclude(verdict, assessed);
}

/** Whether `decide` would use Wave's hash. It takes the children's values, so it is made only then. */
export function needsWaveHash({ marks }: Workload, policy: Policy): boolean {
  return policy.style === 'wave' && marks.stamp !== undefined && !isHeld(marks) && readRecord(marks) === undefined;
}

function judge(assessed: Assessed): Verdict {
  const { workload, policy, readings, carriedBy } = assessed;
  const wasHeld = isHeld(workload.marks);
  if ((wasHeld || carriedBy === 'create') && shouldHold(workload, policy, readings)) return hold(assessed);
  return wasHeld || carriedBy ? carry(assessed) : judgeRunning(assessed);
}

function leaveAlone(why: string, workload?: Workload): Verdict {
  return {
    reason: `left alone, because ${why}`,
    notices: [{ reason: 'LeftAlone', message: `swell leaves this workload alone, because ${why}` }],
    // Nobody else would ever release it.
    change: workload && isHeld(workload.marks) ? release(workload, released(workload.marks)) : undefined,
  };
}

/** Takes off all of swell's marks but the stamp, whose removal would restart the pods. */
export function unmark(workload: Workload): Change {
  const marks = { ...released(workload.marks), record: undefined, rollout: undefined };
  return isHeld(workload.marks) ? release(workload, marks) : { action: 'forget', marks, events: [] };
}

function fits({ record = '', rollout = '', savedScheduler = '' }: Marks, { room }: Workload): boolean {
  // The annotations' names, and what following a rollout adds to its state.
  const overhead = 300;
  return Buffer.byteLength(record + rollout + savedScheduler) + overhead <= room;
}
