import { compare, describeChanges, type Comparison } from './compare.ts';
import type { Change, Decision, Situation } from './decision.ts';
import { stampOf } from './fingerprint.ts';
import { configChanged, follow } from './follow.ts';
import { currentKey, NO_KEY } from './hash-keys.ts';
import { afterWrite, observe, undoneUntil } from './history.ts';
import { held, isHeld, released, releaseNotices, shouldHold } from './hold.ts';
import { sameMarks, type Marks } from './marks.ts';
import { Annotation, type Notice } from './names.ts';
import { NO_PEERS, pace, STAMP_UNDONE } from './pace.ts';
import { MAX_CHILDREN, type Policy } from './policy.ts';
import { describeMissing, stampFor, takeReadings, unavailableNotices, type Reading } from './readings.ts';
import { readRecord, writeRecord, type ConfigRecord } from './record.ts';
import { beginRollout, readRollout, writeRollout } from './rollout-state.ts';
import { listSome, printable } from './text.ts';
import type { Workload } from './workload.ts';

/** A situation with its children read and compared. */
interface Assessed extends Situation, Comparison {
  record: ConfigRecord | undefined;
  readings: Reading[];
  missing: string;
}

/** The part of a decision that differs from branch to branch. */
type Verdict = Pick<Decision, 'phase' | 'reason'> & Partial<Decision>;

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
  const { workload, policy, readings, carriedBy, record, changes, missing } = assessed;
  const wasHeld = isHeld(workload.marks);
  if ((wasHeld || carriedBy === 'create') && shouldHold(workload, policy, readings)) return hold(assessed);
  if (wasHeld || carriedBy) return carry(assessed);
  // Even while a child is missing: without a record, a change to one of the others would go unnoticed.
  if (!record && isAlreadyRight(assessed)) return { ...adopt(assessed), ...(missing && blocked(missing)) };
  if (missing) return stay(assessed, blocked(missing));
  return record && changes.length === 0 ? stay(assessed) : rollOrWait(assessed);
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

function release(workload: Workload, marks: Marks, ...events: Notice[]): Change {
  return { action: 'release', marks, events: [...releaseNotices(workload), ...events] };
}

function fits({ record = '', rollout = '', savedScheduler = '' }: Marks, { room }: Workload): boolean {
  // The annotations' names, and what following a rollout adds to its state.
  const overhead = 300;
  return Buffer.byteLength(record + rollout + savedScheduler) + overhead <= room;
}

function blocked(missing: string): Verdict {
  return {
    phase: 'Blocked',
    reason: `missing ${missing}`,
    notices: [
      { reason: 'ChildMissing', message: `Missing ${missing}: new pods cannot start, so swell will not restart any` },
    ],
  };
}

function hold({ workload, missing, carriedBy }: Assessed): Verdict {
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

function recordFor({ options }: Assessed, stamp: string | undefined, children: ConfigRecord['children']): string {
  return writeRecord({ stamp, keyId: currentKey(options.hashKeys).id, children });
}

/** New pods are coming anyway, by a create, a change of template or a release, so they carry the configuration. */
function carry(assessed: Assessed): Verdict {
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

function isAlreadyRight({ workload: { marks }, policy, options, readings, waveHash }: Assessed): boolean {
  if (policy.style === 'reloader' || policy.restartsInPlace) return true;
  if (marks.stamp === undefined) return options.adoptExisting;
  return (
    marks.stamp === waveHash || [...options.hashKeys, NO_KEY].some((key) => stampFor(readings, key) === marks.stamp)
  );
}

function signatureOf({ next }: Assessed): string {
  return [...next].join();
}

/** Takes a workload over with a record alone. That restarts nothing, so only a fight over the record delays it. */
function adopt(assessed: Assessed): Verdict {
  const { workload, options, now } = assessed;
  const history = observe(assessed.history ?? {}, signatureOf(assessed), 0, options, now);
  const until = undoneUntil(history, options);
  const { phase, reason } = follow(workload, options, now);
  const notices = until === undefined ? [] : [STAMP_UNDONE];
  if (until !== undefined && until > now) return { phase, reason, notices, history, recheckAt: until };
  const marks = { ...released(workload.marks), record: recordFor(assessed, workload.marks.stamp, assessed.next) };
  const change: Change = { action: 'record', marks, events: [], history: afterWrite(history, [], false, now) };
  return { phase, reason, notices, history, change };
}

/** No rollout starts. The record and the state of the last rollout are still kept up to date. */
function stay(assessed: Assessed, obstacle?: Verdict): Verdict {
  const { workload, options, now, record, unknownKey } = assessed;
  const { update, ...followed } = follow(workload, options, now);
  const marks = released(workload.marks);
  if (record) marks.record = recordFor(assessed, marks.stamp, assessed.standing);
  if (update) marks.rollout = writeRollout(update.rollout, marks.stamp);
  const events = [...(update?.events ?? [])];
  if (unknownKey) {
    const message =
      'Its record was made under a hash key that swell does not have. It is taken over as it is: a change made since may not have reached the pods';
    events.push({ reason: 'UnknownHashKey', message });
  }
  return {
    ...followed,
    ...obstacle,
    notices: [...(obstacle?.notices ?? []), ...followed.notices],
    recheckAt: Math.min(followed.recheckAt ?? Infinity, obstacle?.wait?.until ?? Infinity),
    change: { action: marks.record === workload.marks.record ? 'track' : 'record', marks, events },
  };
}

function rollOrWait(assessed: Assessed): Verdict {
  const { workload, policy, options, now, readings, record, changes, peers = NO_PEERS } = assessed;
  const history = observe(assessed.history ?? {}, signatureOf(assessed), policy.settle, options, now);
  const changed = changes.map(({ label }) => label);
  const cause = record ? describeChanges(changes) : 'swell has no record of what its pods read';
  // With no record, any child may be the one that changed.
  const children = record ? changed : readings.filter(({ keys }) => keys).map(({ reference }) => reference.label);
  const { wait, notices, restless } = pace({ policy, options, history, peers, children, cause, now });
  if (wait) return stay(assessed, { phase: 'Pending', reason: `${cause}; ${wait.reason}`, wait, notices, history });

  const marks = released(workload.marks);
  if (policy.restartsInPlace) marks.restartAt = nextRestart(marks.restartAt, now);
  else {
    marks.stamp = stampFor(readings, currentKey(options.hashKeys));
    if (marks.stamp === workload.marks.stamp) {
      // The stamp dates from before some writes of the record alone, and the children are as they were then.
      if (changes.every(({ how }) => how === 'added')) return stay({ ...assessed, standing: assessed.next });
      marks.stamp = stampOf([marks.stamp]);
    }
  }
  marks.record = recordFor(assessed, marks.stamp, assessed.next);
  marks.rollout = writeRollout(beginRollout(changes, now), marks.stamp);
  const events = [
    configChanged(policy.restartsInPlace ? undefined : marks.stamp, cause, changed),
    ...reverted(assessed),
  ];
  return {
    phase: 'Rolling',
    reason: cause,
    notices,
    history,
    change: { action: 'roll', marks, events, history: afterWrite(history, changed, restless, now) },
  };
}

/** The field counts whole seconds, and has to differ from its last value. */
function nextRestart(last: string | undefined, now: number): string {
  const time = Math.max(Math.ceil(now / 1000) * 1000, (Date.parse(last ?? '') || 0) + 1000);
  return new Date(time).toISOString().replace('.000', '');
}

function reverted({ workload, changes }: Assessed): Notice[] {
  const last = readRollout(workload.marks);
  if (!last || last.outcome === 'complete' || workload.progress.state === 'done') return [];
  const back = changes.filter(({ label, is }) => last.from[label] === is).map(({ label }) => label);
  if (back.length === 0) return [];
  const message = `${printable(listSome(back))} was reverted during an unfinished rollout. An old pod that restarted meanwhile may run on the reverted content, and will not be replaced: check them, or run kubectl rollout restart`;
  return [{ reason: 'ConfigReverted', message }];
}
