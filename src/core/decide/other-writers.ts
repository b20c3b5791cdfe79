// An operator or a second swell may replace what swell writes. That must lose no change, and start no loop of writes.

import { hash } from 'node:crypto';
import type { OwnedFields } from '../workload/owned-fields.ts';
import type { Workload } from '../workload/workload.ts';
import { shorten } from '../content/fingerprint.ts';
import { parseRecord, readRecord, type ConfigRecord } from '../state/record.ts';
import { beforeWriting, STAMP_UNDONE, undoneUntil, type History } from './back-off.ts';
import type { Inputs } from './context.ts';
import { isNote, type Decision, type Situation } from './decision.ts';

function templateOf({ templateDigest }: Workload, { stamp, pins, restartAt }: OwnedFields): string {
  return [templateDigest, stamp, pins, restartAt].join();
}

/** While the template stays the same, so does what it stands for, whatever someone has done to the annotation. */
export function trustedRecord({ workload, history }: Situation): ConfigRecord | 'newer' | undefined {
  const stored = readRecord(workload.owned);
  const known = history?.known;
  if (
    stored === 'newer' ||
    known?.template !== templateOf(workload, workload.owned) ||
    known.record === workload.owned.record
  )
    return stored;
  return parseRecord(known.record);
}

/** Remembers the record, and puts a note off if the same one has been undone before. */
export function withOtherWriters(
  { workload, options, now, uptime }: Inputs,
  decision: Decision,
  wanted: OwnedFields | undefined,
): Decision {
  const { change } = decision;
  const remember = (history: History, owned: OwnedFields): History =>
    owned.record === undefined
      ? history
      : { ...history, known: { template: templateOf(workload, owned), record: owned.record } };
  if (change && !isNote(change))
    return { ...decision, change: { ...change, history: remember(change.history ?? {}, change.owned) } };
  // A record that belongs to another stamp is not one to go by.
  const isValid = wanted && (wanted.record !== workload.owned.record || readRecord(wanted) !== undefined);
  const history = isValid ? remember(decision.history, wanted) : decision.history;
  if (!change) return { ...decision, history };

  const { record, rollout, waiting } = change.owned;
  const signature = shorten(hash('sha256', [record, rollout, waiting].join()));
  const last = beforeWriting(history.noted, signature, uptime);
  const until = undoneUntil(last, options);
  const notices =
    until === undefined || decision.notices.includes(STAMP_UNDONE)
      ? decision.notices
      : [...decision.notices, STAMP_UNDONE];
  if (until !== undefined && until > uptime) {
    return {
      ...decision,
      history,
      notices,
      change: undefined,
      recheckAt: Math.min(decision.recheckAt ?? Infinity, now + until - uptime),
    };
  }
  const noted = { signature, at: uptime, undone: last?.undone ?? 0 };
  return { ...decision, history, notices, change: { ...change, history: { ...history, noted } } };
}
