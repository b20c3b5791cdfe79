// Taking a failed change back: the template becomes the last good one again, so its healthy pods stay.

import { listSome, printable } from '../../lib/text.ts';
import { wholeSecond } from '../../lib/time.ts';
import type { ChildState } from '../workload/child.ts';
import { Annotation } from '../workload/names.ts';
import type { OwnedFields } from '../workload/owned-fields.ts';
import type { Pod } from '../workload/pod.ts';
import { selectKeys } from '../content/resolved-references.ts';
import { parsePins, withPins } from '../content/pins.ts';
import { ABSENT, formatEntry, parseEntry, type RecordEntry } from '../state/record.ts';
import { closeRevision } from '../state/revisions.ts';
import { isUnfinished, readRollout, writeRollout, type LastGood } from '../state/rollout.ts';
import { writeWaiting, type Rejection } from '../state/waiting.ts';
import { recordFor, type DecisionContext, type Inputs, type PartialDecision } from './context.ts';
import { frozenContent, isPinned, pinOf, standIn } from './pinning.ts';
import { withEarlierNotes } from './stamps.ts';
import { rolledBackNotice, waitingAfterRollout } from './withhold.ts';

const MAX_FAILED_SNAPSHOTS = 5;

function validLastGood({ workload }: DecisionContext): LastGood | undefined {
  const good = readRollout(workload.owned)?.good;
  return good?.template === workload.authoredDigest ? good : undefined;
}

/** What a config rollout that begins now could go back to. */
export function lastGoodOf(context: DecisionContext): LastGood | undefined {
  const { workload, policy, record } = context;
  const { stamp, pins } = workload.owned;
  if (!policy.pinned || pins === undefined || !record) return undefined;
  const { desired, available, old } = workload.progress;
  const inherited = validLastGood(context);
  const last = readRollout(workload.owned);
  // The counts of a rollout that has not finished may still be those of the template before it.
  const isUnproven = isUnfinished(last) && (!last.bake || last.failure !== undefined);
  if (inherited || isUnproven || old > 0 || (desired > 0 && available === 0)) return inherited;
  const children = Object.fromEntries([...record.children].map(([label, entry]) => [label, formatEntry(entry)]));
  return { stamp, pins, children, template: workload.authoredDigest ?? '' };
}

/** The keys in which a pin differs from the last good one. That may be several edits ago. */
function keysBetween(
  { live, frozen, options }: DecisionContext,
  label: string,
  good: ChildState | undefined,
): string[] | undefined {
  const one = live.resolved.find(({ reference }) => reference.label === label);
  const [before, after] = [good, frozen.get(label)].map((snapshot) => {
    const child = one && snapshot && standIn(one, snapshot, options);
    return one && typeof child === 'object' ? selectKeys(one.reference, child) : undefined;
  });
  return before && after?.differingFrom(before).slice(0, 10);
}

/** The rollback for a rollout that has failed, or why there is none. Nothing if that does not arise. */
export function planRollback(context: DecisionContext): PartialDecision | string | undefined {
  const { workload, policy, record, live, waiting, now } = context;
  const rollout = readRollout(workload.owned);
  if (!policy.pinned || !record || rollout?.outcome !== 'failed' || !rollout.failure || rollout.goesBack)
    return undefined;
  if (!policy.rollsBack) return `${Annotation.rollback} is "false"`;
  if (rollout.blameless) return 'configuration cannot have caused that';
  const good = validLastGood(context);
  if (!good) return 'no earlier content is known to be good with this pod template';

  const goodPins = { pins: parsePins(good.pins) };
  const isRestorable = (label: string): boolean => isPinned(context, label) && isPinned(goodPins, label);
  const differs = ([label, entry]: [string, RecordEntry]): boolean =>
    isRestorable(label)
      ? pinOf(context, label) !== pinOf(goodPins, label)
      : good.children[label] !== formatEntry(entry);
  const changed = [...record.children].filter(differs).map(([label]) => label);
  const unpinned = [...changed, ...live.changes.map(({ label }) => label)].filter((label) => !isRestorable(label));
  if (unpinned.length > 0) return `${printable(listSome([...new Set(unpinned)]))} has changed, and is not pinned`;
  if (changed.length === 0 || goodPins.pins.size !== context.pins.size) return 'it changed no pinned content';
  const frozen = frozenContent(context, goodPins.pins);
  if (changed.some((label) => !frozen.has(label))) return 'the snapshot of the last good content is gone';

  const children = new Map(record.children);
  const rejected = new Map<string, Rejection>();
  for (const label of changed) {
    const print = formatEntry(record.children.get(label) ?? ABSENT);
    const keys = keysBetween(context, label, frozen.get(label)) ?? rollout.changes?.[label]?.keys ?? [];
    rejected.set(label, {
      print,
      snapshot: pinOf(context, label),
      reason: rollout.failure,
      keys,
      at: wholeSecond(now),
    });
    children.set(label, parseEntry(good.children[label], record.keyId) ?? ABSENT);
  }
  const from = Object.fromEntries([...rejected].slice(0, 10).map(([label, { print }]) => [label, print]));
  const failed = [...new Set([...changed.flatMap((label) => pinOf(context, label) ?? []), ...(waiting.failed ?? [])])];
  const left = waitingAfterRollout(context);
  const owned: OwnedFields = {
    ...withPins(workload.owned, good.pins),
    stamp: good.stamp,
    record: recordFor(
      context,
      good.stamp,
      withEarlierNotes(
        children,
        record.earlier.find(({ stamp }) => stamp === good.stamp),
      ),
      record.earlier.filter(({ stamp }) => stamp !== good.stamp),
    ),
    rollout: writeRollout(
      {
        from,
        started: now,
        changes:
          rollout.changes && Object.fromEntries(changed.map((label) => [label, { keys: rejected.get(label)?.keys }])),
        goesBack: 'rollback',
        good,
      },
      good.stamp,
    ),
    revisions: closeRevision(workload.owned, 'rolled-back'),
    waiting: writeWaiting(
      {
        ...left,
        rejected: new Map([...(left.rejected ?? []), ...rejected]),
        failed: failed.slice(0, Math.max(changed.length, MAX_FAILED_SNAPSHOTS)),
      },
      workload.owned.waiting,
    ),
  };
  // It is Failed until the write has gone through, and the later stages have to see that.
  return {
    phase: 'Failed',
    reason: `${rollout.failure}; it is being rolled back`,
    change: { action: 'rollback', owned, events: [rolledBackNotice(rejected)] },
  };
}

/** Whether the pod comes from a revision with content that was rolled back or undone. */
export function isFromRejectedRevision({ waiting }: Inputs, { pins }: Pod): boolean {
  const rejected = [
    ...(waiting.failed ?? []),
    ...[...(waiting.rejected?.values() ?? [])].map(({ snapshot }) => snapshot),
  ];
  return [...parsePins(pins).values()].some((name) => rejected.includes(name));
}
