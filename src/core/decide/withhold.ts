// Live content that is kept from a workload: rejected, since it failed here, or halted, since it failed in a lower stage.

import { listSome, printable } from '../../lib/text.ts';
import { KeyDigests } from '../workload/key-digests.ts';
import type { Notice } from '../workload/names.ts';
import { describeKeys, findMissing, selectKeys, type ResolvedReference } from '../content/resolved-references.ts';
import { contentId, formatEntry } from '../state/record.ts';
import type { Halt, Rejection, Waiting, Withheld } from '../state/waiting.ts';
import { describeChanges, type Comparison } from './compare.ts';
import type { DecisionContext, Inputs, PartialDecision } from './context.ts';
import type { Wait } from './decision.ts';
import { lastChange } from './evidence.ts';
import { waitNotice } from './pace.ts';
import { differsFromPin, isPinned, liveSnapshotName } from './pinning.ts';
import { firstBlocker, haltedBy, lowerStages, versionOf } from './stages.ts';

type Live = Inputs & Comparison;

const UNDONE = 'it was taken back by kubectl rollout undo';

function liveContent(one: ResolvedReference): Withheld | undefined {
  return one.entry && { print: formatEntry(one.entry), snapshot: liveSnapshotName(one) };
}

/** The entries whose content is still live. That of a child which a command may not read is taken to be. */
function stillLive<T extends Withheld>(
  { resolved }: Live,
  entries: ReadonlyMap<string, T> | undefined,
  applies: (one: ResolvedReference) => boolean,
): Map<string, T> {
  const kept = new Map<string, T>();
  for (const one of entries?.size ? resolved : []) {
    const entry = entries?.get(one.reference.label);
    // A required child that is gone, as in the middle of a replace, has not changed yet.
    const isAway = !one.entry || (one.missing !== undefined && typeof one.child === 'string');
    const now = entry && (isAway ? entry : liveContent(one));
    const isSame =
      now && (now.print === entry.print || (now.snapshot !== undefined && now.snapshot === entry.snapshot));
    if (isSame && (isAway || applies(one))) kept.set(one.reference.label, { ...entry, ...now });
  }
  return kept;
}

/** The old pin cannot stay if it lacks a key that the template requires. */
function canWithhold(live: Live, one: ResolvedReference): boolean {
  const snapshot = live.frozen.get(one.reference.label);
  if (!one.pinned || !isPinned(live, one.reference.label)) return false;
  return snapshot === undefined ? !live.carriedBy : !findMissing(one.reference, snapshot);
}

function rejections(live: Live): Map<string, Rejection> {
  const { waiting, workload, undo, carriedBy, resolved, frozen } = live;
  const rejected = stillLive(
    live,
    waiting.rejected,
    (one) => canWithhold(live, one) && differsFromPin(live, one) !== false,
  );
  // An undo that the webhook missed shows in who wrote the pins last.
  const undoneAt = undo ? Infinity : carriedBy ? undefined : workload.pinsUndoneAt;
  for (const one of undoneAt === undefined ? [] : resolved) {
    const { reference, child, keys = KeyDigests.NONE } = one;
    const [content, snapshot] = [liveContent(one), frozen.get(reference.label)];
    if (!content || rejected.has(reference.label) || !canWithhold(live, one) || !differsFromPin(live, one)) continue;
    if (lastChange(child, live.now).time >= (undoneAt ?? 0)) continue;
    const before = typeof snapshot === 'object' ? selectKeys(reference, snapshot) : KeyDigests.NONE;
    rejected.set(reference.label, { ...content, reason: UNDONE, keys: keys.differingFrom(before).slice(0, 10) });
  }
  return rejected;
}

/** From when the workload that caused a halt counts as having baked on the live content. Nothing unless it is Current on that. */
function recoveredAt({ peers }: Inputs, { reference, child }: ResolvedReference, { by }: Halt): number | undefined {
  const peer = peers?.staged.find(reference.label, by);
  return peer?.phase === 'Current' && peer.version === versionOf(child) ? peer.provenAt : undefined;
}

function halts(live: Live, rejected: ReadonlyMap<string, Rejection>): Map<string, Halt> {
  const { waiting, policy, changes, resolved, now } = live;
  if (policy.stage === undefined) return new Map();
  const changed = new Set(changes.map(({ label }) => label).filter((label) => !rejected.has(label)));
  const halted = stillLive(live, waiting.halted, ({ reference }) => changed.has(reference.label));
  for (const one of resolved.filter(({ reference }) => changed.has(reference.label))) {
    const { label } = one.reference;
    const [known, content] = [halted.get(label), liveContent(one)];
    if (known && (recoveredAt(live, one, known) ?? Infinity) <= now) halted.delete(label);
    const failed = firstBlocker(lowerStages(live, one).filter(({ phase }) => phase === 'Failed'));
    if (failed && content && !halted.has(label)) halted.set(label, { ...content, by: failed.key, stage: failed.stage });
  }
  return halted;
}

/** Brings what is rejected, halted and approved up to date with the live content. */
export function reviewWithheld(live: Live): Pick<DecisionContext, 'waiting' | 'withheld' | 'approved'> {
  const { waiting, resolved } = live;
  const rejected = rejections(live);
  const halted = halts(live, rejected);
  const approved = waiting.approved !== undefined && waiting.approved === contentId(live.next) && !live.undo;
  const isWithheld = (one: ResolvedReference): boolean =>
    !(one.missing && typeof one.child === 'string') &&
    (rejected.has(one.reference.label) || halted.has(one.reference.label)) &&
    canWithhold(live, one);
  return {
    waiting: { ...waiting, rejected, halted, approved: approved ? waiting.approved : undefined },
    withheld: new Set(approved ? [] : resolved.filter(isWithheld).map(({ reference }) => reference.label)),
    approved,
  };
}

/** What is left to remember once the template takes the next content. */
export function waitingAfterRollout({ waiting, withheld, live }: DecisionContext): Waiting {
  const isGone = (label: string): boolean => live.resolved.some((one) => one.reference.label === label && one.missing);
  const kept = <T>(entries?: ReadonlyMap<string, T>): Map<string, T> =>
    new Map([...(entries ?? [])].filter(([label]) => withheld.has(label) || isGone(label)));
  return { rejected: kept(waiting.rejected), halted: kept(waiting.halted), failed: waiting.failed };
}

function describeRejections(rejected: ReadonlyMap<string, Rejection>): string {
  const names = [...rejected].map(([label, { keys }]) => describeKeys(label, keys));
  const reasons = new Set([...rejected.values()].map(({ reason }) => reason));
  return printable(`${listSome(names)} was rejected, because ${[...reasons].join(', and ')}`);
}

export function rolledBackNotice(rejected: ReadonlyMap<string, Rejection>): Notice {
  const message = `${describeRejections(rejected)}. The pods go back to the earlier content, and stay there until it changes`;
  return { reason: 'RolledBack', message, milestone: { step: 'rolled-back', children: [...rejected.keys()] } };
}

/** The wait for a halt that is remembered, if one of these children has one. */
export function haltWait(context: DecisionContext, children: readonly string[]): Wait | undefined {
  const { waiting, approved, now, live } = context;
  const one = live.resolved.find(({ reference: { label } }) => children.includes(label) && waiting.halted?.has(label));
  const halt = one && waiting.halted?.get(one.reference.label);
  if (!halt || approved) return undefined;
  const provenAt = recoveredAt(context, one, halt);
  return {
    ...haltedBy({ key: halt.by, stage: halt.stage }),
    until: provenAt !== undefined && provenAt > now ? provenAt : undefined,
  };
}

/** Where a workload stands that has nothing due but what is withheld. */
export function withheldObstacle(
  context: DecisionContext,
  tracked: Pick<PartialDecision, 'phase' | 'reason'>,
): PartialDecision | undefined {
  const { waiting, withheld, live } = context;
  if (withheld.size === 0) return undefined;
  const isSettled = tracked.phase === 'Current';
  const cause = describeChanges(live.changes.filter(({ label }) => withheld.has(label)));
  const wait = haltWait(context, [...withheld]);
  const notices = wait ? [waitNotice(wait, [...(waiting.halted?.keys() ?? [])], cause)] : [];
  const rest = { notices, recheckAt: wait?.until };
  if (wait && !waiting.rejected?.size) {
    const reason = `${cause}; ${wait.reason}`;
    return {
      ...rest,
      wait,
      phase: isSettled ? 'Pending' : tracked.phase,
      reason: isSettled ? reason : `${tracked.reason}; ${reason}`,
    };
  }
  const reason = describeRejections(waiting.rejected ?? new Map());
  return {
    ...rest,
    wait: { cause: 'rejected', reason, peer: wait?.peer },
    phase: isSettled ? 'RolledBack' : tracked.phase,
    reason: `${isSettled ? 'the pods run on the last good content' : tracked.reason}; ${reason}`,
  };
}
