// The decisions on a workload whose pods stay as they are unless swell restarts them.
import { listSome, printable } from '../../lib/text.ts';
import type { Notice } from '../model/names.ts';
import { stampFor } from '../policy/resolved-references.ts';
import { stampOf } from '../state/fingerprint.ts';
import { currentKey, NO_KEY } from '../state/hash-keys.ts';
import { formatEntry } from '../state/record.ts';
import { beginRollout, readRollout, writeRollout } from '../state/rollout.ts';
import { afterWrite, observe, undoneUntil } from './back-off.ts';
import { describeChanges } from './compare.ts';
import { blocked, recordFor, type DecisionContext, type PartialDecision } from './context.ts';
import type { Change } from './decision.ts';
import { released } from './hold.ts';
import { NO_PEERS, pace, STAMP_UNDONE } from './pace.ts';
import { configChanged, trackRollout } from './track-rollout.ts';

export function decideForRunningPods(context: DecisionContext): PartialDecision {
  const { record, changes, missing } = context;
  // Even while a child is missing: without a record, a change to one of the others would go unnoticed.
  if (!record && isAlreadyRight(context)) return { ...adopt(context), ...(missing && blocked(missing)) };
  if (missing) return stay(context, blocked(missing));
  return record && changes.length === 0 ? stay(context) : rollOrWait(context);
}

function isAlreadyRight({ workload: { owned }, policy, options, resolved, waveHash }: DecisionContext): boolean {
  if (!policy.needsStamp || policy.restartsInPlace) return true;
  if (owned.stamp === undefined) return options.adoptExisting;
  return (
    owned.stamp === waveHash || [...options.hashKeys, NO_KEY].some((key) => stampFor(resolved, key) === owned.stamp)
  );
}

function signatureOf({ next }: DecisionContext): string {
  return [...next].map(([label, entry]) => label + formatEntry(entry)).join();
}

/** Takes a workload over with a record alone. That restarts nothing, so only a fight over the record delays it. */
function adopt(context: DecisionContext): PartialDecision {
  const { workload, options, now } = context;
  const history = observe(context.history ?? {}, signatureOf(context), 0, options, now);
  const until = undoneUntil(history, options);
  const { phase, reason } = trackRollout(workload, options, now);
  const notices = until === undefined ? [] : [STAMP_UNDONE];
  if (until !== undefined && until > now) return { phase, reason, notices, history, recheckAt: until };
  const owned = { ...released(workload.owned), record: recordFor(context, workload.owned.stamp, context.next) };
  const change: Change = { action: 'record', owned, events: [], history: afterWrite(history, [], false, now) };
  return { phase, reason, notices, history, change };
}

/** No rollout starts. The record and the state of the last rollout are still kept up to date. */
function stay(context: DecisionContext, obstacle?: PartialDecision): PartialDecision {
  const { workload, options, now, record, unknownKey } = context;
  const { update, ...tracked } = trackRollout(workload, options, now);
  const owned = released(workload.owned);
  if (record) owned.record = recordFor(context, owned.stamp, context.standing);
  if (update) owned.rollout = writeRollout(update.rollout, owned.stamp);
  const events = [...(update?.events ?? [])];
  if (unknownKey) {
    const message =
      'Its record was made under a hash key that swell does not have. It is taken over as it is: a change made since may not have reached the pods';
    events.push({ reason: 'UnknownHashKey', message });
  }
  return {
    ...tracked,
    ...obstacle,
    notices: [...(obstacle?.notices ?? []), ...tracked.notices],
    recheckAt: Math.min(tracked.recheckAt ?? Infinity, obstacle?.wait?.until ?? Infinity),
    change: { action: owned.record === workload.owned.record ? 'track' : 'record', owned, events },
  };
}

function rollOrWait(context: DecisionContext): PartialDecision {
  const { workload, policy, options, now, resolved, record, changes, peers = NO_PEERS } = context;
  const history = observe(context.history ?? {}, signatureOf(context), policy.settle, options, now);
  const changed = changes.map(({ label }) => label);
  const cause = record ? describeChanges(changes) : 'swell has no record of what its pods read';
  // With no record, any child may be the one that changed.
  const children = record ? changed : resolved.filter(({ keys }) => keys).map(({ reference }) => reference.label);
  const { wait, notices, restless } = pace({ policy, options, history, peers, children, cause, now });
  if (wait) return stay(context, { phase: 'Pending', reason: `${cause}; ${wait.reason}`, wait, notices, history });

  const owned = released(workload.owned);
  if (policy.restartsInPlace) owned.restartAt = nextRestart(owned.restartAt, now);
  else {
    owned.stamp = stampFor(resolved, currentKey(options.hashKeys));
    if (owned.stamp === workload.owned.stamp) {
      // The record moved on without the stamp, and the children are now back to what the stamp was made from.
      if (changes.every(({ how }) => how === 'added')) return stay({ ...context, standing: context.next });
      owned.stamp = stampOf([owned.stamp]);
    }
  }
  owned.record = recordFor(context, owned.stamp, context.next);
  owned.rollout = writeRollout(beginRollout(changes, now), owned.stamp);
  const events = [
    configChanged(policy.restartsInPlace ? undefined : owned.stamp, cause, changed),
    ...reverted(context),
  ];
  return {
    phase: 'Rolling',
    reason: cause,
    notices,
    history,
    change: { action: 'roll', owned, events, history: afterWrite(history, changed, restless, now) },
  };
}

/** The field counts whole seconds, and has to differ from its last value. */
function nextRestart(last: string | undefined, now: number): string {
  const time = Math.max(Math.ceil(now / 1000) * 1000, (Date.parse(last ?? '') || 0) + 1000);
  return new Date(time).toISOString().replace('.000', '');
}

function reverted({ workload, changes }: DecisionContext): Notice[] {
  const last = readRollout(workload.owned);
  if (!last || last.outcome === 'complete' || workload.progress.state === 'done') return [];
  const back = changes.filter(({ label, is }) => last.from[label] === is).map(({ label }) => label);
  if (back.length === 0) return [];
  const message = `${printable(listSome(back))} was reverted during an unfinished rollout. An old pod that restarted meanwhile may run on the reverted content, and will not be replaced: check them, or run kubectl rollout restart`;
  return [{ reason: 'ConfigReverted', message }];
}
