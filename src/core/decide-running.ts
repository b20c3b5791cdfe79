// The decisions on a workload whose pods stay as they are unless swell restarts them.
import { describeChanges } from './compare.ts';
import type { Change } from './decision.ts';
import { stampOf } from './fingerprint.ts';
import { configChanged, follow } from './follow.ts';
import { currentKey, NO_KEY } from './hash-keys.ts';
import { afterWrite, observe, undoneUntil } from './history.ts';
import { released } from './hold.ts';
import type { Notice } from './names.ts';
import { NO_PEERS, pace, STAMP_UNDONE } from './pace.ts';
import { stampFor } from './readings.ts';
import { beginRollout, readRollout, writeRollout } from './rollout-state.ts';
import { listSome, printable } from './text.ts';
import { blocked, recordFor, type Assessed, type Verdict } from './verdict.ts';

export function judgeRunning(assessed: Assessed): Verdict {
  const { record, changes, missing } = assessed;
  // Even while a child is missing: without a record, a change to one of the others would go unnoticed.
  if (!record && isAlreadyRight(assessed)) return { ...adopt(assessed), ...(missing && blocked(missing)) };
  if (missing) return stay(assessed, blocked(missing));
  return record && changes.length === 0 ? stay(assessed) : rollOrWait(assessed);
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
