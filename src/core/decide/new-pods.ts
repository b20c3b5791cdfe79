// The decisions on pods that are yet to be made or scheduled.
import type { Notice } from '../workload/names.ts';
import type { OwnedFields } from '../workload/owned-fields.ts';
import { workloadLabel, type Workload } from '../workload/workload.ts';
import { selectKeys } from '../content/resolved-references.ts';
import { withPins, writePins } from '../content/pins.ts';
import { contentId, readRecord } from '../state/record.ts';
import { closeRevision } from '../state/revisions.ts';
import { beginRollout, writeRollout } from '../state/rollout.ts';
import { waitingFor, writeWaiting } from '../state/waiting.ts';
import { emptyMountNotices } from './caveats.ts';
import { describeChanges, type ChildChange } from './compare.ts';
import { blocked, type DecisionContext, type PartialDecision } from './context.ts';
import { hasCounts } from './custom-kinds.ts';
import type { Change } from './decision.ts';
import { hasPrint } from './difference.ts';
import { currentDrift } from './drift.ts';
import { held, released, releaseNotices } from './hold.ts';
import { nextPins } from './pinning.ts';
import { recordForNext, stampForNext, type NextStamp } from './stamps.ts';
import { configChanged } from './track-rollout.ts';
import { waitingAfterRollout } from './withhold.ts';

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
  const undone = context.undo && readRecord(context.undo);
  if (typeof undone === 'object' && contentId(undone.children) === contentId(next)) return { stamp: undone.stamp };
  if (policy.restartsInPlace || (record ? contentId(next) === contentId(record.children) : !policy.needsStamp))
    return kept;
  const chosen = stampForNext(context);
  // A change always goes into the stamp, or taking the rest of this write back would bring the old pods back too.
  if (!record || changes.length > 0 || chosen.isEarlier) return chosen;
  const sameChildren =
    next.size === record.children.size && [...next.keys()].every((label) => record.children.has(label));
  return sameChildren || kept.stamp === undefined ? kept : chosen;
}

function skippedGates(
  { policy, options, waiting, peers, approved, undo }: DecisionContext,
  edits: readonly ChildChange[],
): string[] {
  const { stage } = policy;
  const skipsStages = stage !== undefined && edits.some(({ label }) => peers?.staged.below(label, stage).length);
  const gate =
    (edits.some(({ label }) => waiting.halted?.has(label)) && 'it is halted') ||
    ((policy.pausedBy !== undefined || options.paused) && 'rollouts are paused') ||
    (skipsStages && 'the lower stages may not have passed it');
  return gate && edits.length > 0 && !approved && !undo
    ? [`${describeChanges(edits)}, and this update takes that with it although ${gate}`]
    : [];
}

function withheldWarnings({ waiting, withheld, undo, workload }: DecisionContext): string[] {
  return [...withheld].map((label) => {
    const why = waiting.rejected?.has(label) ? 'rejected' : 'halted';
    return `${label} ${undo ? 'goes back to that revision' : 'keeps its old pin'}, and its live content is ${why}. To let that through, run: swell approve -n ${workload.namespace} ${workloadLabel(workload)}`;
  });
}

/** A template that begins to read another key changes the child's entry too, though nobody has edited the child. */
function isEdit(context: DecisionContext, { label }: ChildChange): boolean {
  const before = context.referencesBefore?.find((reference) => reference.label === label);
  const [child, was] = [before && context.children.get(before.id), context.standing.get(label)];
  if (!before || !was) return false;
  return typeof child !== 'object' || !hasPrint(context, before, child, selectKeys(before, child), was);
}

/**
 * With no stamp, an edit that went out with a new template would be lost if that were taken back, since the old pods
 * stay. So the record keeps its entries, and the edit gets a restart of its own.
 */
function withoutEdits(context: DecisionContext): DecisionContext {
  const { changes, standing, next } = context;
  const edited = new Set(changes.filter((change) => isEdit(context, change)).map(({ label }) => label));
  return {
    ...context,
    changes: changes.filter(({ label }) => !edited.has(label)),
    next: new Map([...next, ...[...standing].filter(([label]) => edited.has(label))]),
  };
}

/** New pods are coming anyway, by a create, a change of template or a release, so they carry the configuration. */
export function stampWithTemplateChange(given: DecisionContext): PartialDecision {
  const context = given.policy.restartsInPlace ? withoutEdits(given) : given;
  const { workload, changes, missing, carriedBy } = context;
  const { stamp, drift: ofEarlier } = chooseStamp(context);
  // A copy of a workload may find the pods of its original, and a replacement that was due for them still is.
  const drift = carriedBy === 'create' && stamp === workload.owned.stamp ? context.waiting.drift : ofEarlier;
  const obstacle = missing ? blocked(context) : undefined;
  const left = { ...context.waiting, ...waitingAfterRollout(context), content: undefined, approved: undefined, drift };
  const waiting = waitingFor(left, obstacle?.wait?.cause, obstacle?.reason);
  const pins = writePins(new Map([...nextPins(context)].filter(([, name]) => !context.unavailable?.has(name))));
  const owned: OwnedFields = {
    ...withPins(released(workload.owned), pins),
    stamp,
    record: recordForNext(context, stamp, currentDrift(context)),
    waiting: writeWaiting(waiting, workload.owned.waiting),
  };
  const edits = carriedBy === 'create' ? [] : changes.filter(({ how }) => how !== 'added');
  const isRollout = edits.length > 0 && !missing;
  if (isRollout || stamp !== workload.owned.stamp) {
    owned.rollout = isRollout
      ? writeRollout({ ...beginRollout(edits), goesBack: context.undo && 'undo', counted: hasCounts(workload) }, stamp)
      : undefined;
    owned.revisions = carriedBy === 'create' ? undefined : closeRevision(workload.owned);
  }

  const stamped = missing || stamp === workload.owned.stamp ? [] : [configChanged(stamp, 'its children are there')];
  return {
    ...(obstacle ?? {
      phase: 'Rolling',
      reason: 'its new pods get the current configuration',
      notices: emptyMountNotices(context),
    }),
    warnings: carriedBy === 'update' ? [...skippedGates(context, edits), ...withheldWarnings(context)] : [],
    change: carriedBy ? { action: 'stamp', owned, events: [] } : release(workload, owned, ...stamped),
  };
}

export function release(workload: Workload, owned: OwnedFields, ...events: Notice[]): Change {
  return { action: 'release', owned, events: [...releaseNotices(workload), ...events] };
}
