// New pods are coming anyway, by a create, a user's change of the template or the release of a hold. So they carry the
// live content, and that costs no restart of its own.
import { describeChanges, describeMissing, type ChildChange, type Comparison } from '../content/compare.ts';
import { hasPrint, type Basis } from '../content/difference.ts';
import { contentId } from '../content/entry.ts';
import { isPinned, pinOf, type Pins } from '../content/pins.ts';
import { selectKeys } from '../content/resolved-references.ts';
import type { Situation } from '../content/situation.ts';
import { differsFromPin, liveSnapshotName, snapshotsToMake } from '../content/snapshots.ts';
import type { Reference } from '../policy/references.ts';
import { isHeld } from '../workload/hold.ts';
import { hasOwnCounts, workloadLabel } from '../workload/workload.ts';
import { emptyMountNotices } from './caveats.ts';
import { currentExposure } from './exposure.ts';
import { configChanged } from './notices.ts';
import type { Outcome } from './outcome.ts';
import { reportMissing } from './report.ts';
import type { StagedReaders } from './stages.ts';
import { earlierWith, moveOn, stampForNext, type NextStamp } from './stamps.ts';
import { verdictsThatAre, type CurrentRevision, type State } from './state.ts';
import { begin, noteStable, restamp, undo, type Next } from './transitions.ts';
import { canWithhold, isApproved, rejectUndone, reviewVerdicts, verdictsAfterRollout, withheldBy } from './verdicts.ts';
import { noteWait } from './wait.ts';
import { compareWith, want, type Wanted } from './wanted.ts';

/** A user's change of the pod template. */
export interface Update {
  is: 'update';
  /** Of the template that it replaces. */
  specBefore: string;
  referencesBefore: readonly Reference[];
  /** A checksum has moved, so the author sent content along with this write. */
  hasNewChecksum?: boolean;
  /** Set if it brings an earlier revision back. */
  undo?: CurrentRevision;
}

export type Write = { is: 'create' | 'release' } | Update;

function shouldHold({ workload, policy }: Situation, { resolved }: Comparison): boolean {
  if (!policy.mayHold || workload.keepsFirstTemplate) return false;
  // A pod that makes its own child has to be scheduled first. An init container runs only once the volumes are mounted.
  return resolved.some(({ reference, missing }) => {
    const mayBeMade = workload.hasCsiVolume
      ? reference.kind === 'Secret' || !missing?.mounted
      : workload.hasInitContainers && !missing?.mounted;
    return missing && !mayBeMade;
  });
}

function hold({ now }: Situation, state: State, live: Comparison): Outcome {
  const missing = describeMissing(live);
  const reason = `missing ${missing}`;
  const notices: Outcome['report']['notices'] = [
    { reason: 'SchedulingDisabled', message: `Disabled scheduling due to missing children: ${missing}` },
    { reason: 'ChildMissing', message: `Missing ${missing}: the pods are held until all is there` },
  ];
  return {
    state: { ...state, wait: noteWait(state.wait, { cause: 'child', reason: `${reason}; the pods are held` }, now) },
    action: 'hold',
    effects: { events: [] },
    report: { phase: 'Held', reason, wait: { cause: 'child', reason }, notices },
    live,
  };
}

/** Why the reconciler might not let a change to this child go out now. The webhook has no clock, and knows no phases. */
function whyHeldBack(
  { policy, options }: Situation,
  state: State,
  staged: StagedReaders,
  label: string,
): string | undefined {
  if (isApproved(state)) return undefined;
  if (verdictsThatAre('halted', state).some((halt) => halt.label === label)) return 'it is halted';
  if (options.paused || (policy.pausedBy ?? policy.unreadableGate) !== undefined) return 'rollouts are paused';
  if (policy.stage !== undefined && staged.below(label, policy.stage).length > 0)
    return 'the lower stages may not have passed it';
  return policy.window && 'its window may be closed';
}

/**
 * A restart button is no way around a stage, a pause or a window. A deploy is, and so is a write that sends the content,
 * unless that content has been `tried` here before.
 */
function keptByGates(
  situation: Situation,
  state: State,
  live: Comparison,
  basis: Basis,
  update: Update,
  tried: ReadonlySet<string | undefined>,
  staged: StagedReaders,
): string[] {
  const isDeploy = update.hasNewChecksum === true || update.specBefore !== situation.workload.specDigest;
  return live.resolved.flatMap((one) => {
    const [{ label }, snapshot] = [one.reference, liveSnapshotName(one)];
    if (!canWithhold(situation, basis, one) || snapshot === pinOf(basis.pins, label)) return [];
    if (isDeploy && !tried.has(snapshot)) return [];
    return whyHeldBack(situation, state, staged, label) === undefined ? [] : label;
  });
}

/** An injected container may read more of a ConfigMap than the template does, so a new template takes all of its live content. */
function pinsFor(
  situation: Situation,
  wanted: Wanted,
  basis: Basis,
  write: Write,
  unavailable?: ReadonlySet<string>,
): Pins {
  const pins = new Map<string, string>();
  for (const one of wanted.resolved) {
    const { name, label } = one.reference;
    const needed = pinOf(wanted.pins, label);
    const staysAsItIs = wanted.withheld.has(label) || (write.is === 'update' && write.undo !== undefined);
    const newest = needed === undefined || staysAsItIs ? undefined : liveSnapshotName(one);
    const old = differsFromPin(situation, basis.pins, one) === false ? pinOf(basis.pins, label) : undefined;
    const pin = [newest, needed, needed && old].find((candidate) => candidate && !unavailable?.has(candidate));
    if (pin) pins.set(name, pin);
  }
  return pins;
}

/** A template that begins to read another key changes the child's entry too, though nobody has edited the child. */
function isEdit(situation: Situation, wanted: Wanted, { referencesBefore }: Update, { label }: ChildChange): boolean {
  const before = referencesBefore.find((reference) => reference.label === label);
  const [child, was] = [before && situation.children.get(before.id), wanted.kept.get(label)];
  if (!before || !was) return false;
  return typeof child !== 'object' || !hasPrint(situation, before, child, selectKeys(before, child), was);
}

/**
 * With no stamp, an edit that went out with a new template would be lost if that were taken back, since the old pods
 * stay. So the record keeps its entries, and the edit gets a restart of its own.
 */
function withoutEdits(situation: Situation, wanted: Wanted, update: Update): Wanted {
  const edited = wanted.changes.filter((change) => isEdit(situation, wanted, update, change));
  const kept = [...wanted.kept].filter(([label]) => edited.some((change) => change.label === label));
  const changes = wanted.changes.filter((change) => !edited.includes(change));
  return { ...wanted, changes, next: new Map([...wanted.next, ...kept]) };
}

function stampFor(situation: Situation, state: State, wanted: Wanted, undone: CurrentRevision | undefined): NextStamp {
  const { policy } = situation;
  const { stamp, content } = state.current;
  const { next, changes } = wanted;
  if (undone?.content && contentId(undone.content) === contentId(next)) return { stamp: undone.stamp };
  if (policy.restartsInPlace || (content ? contentId(next) === contentId(content) : !policy.needsStamp))
    return { stamp };
  // A change always goes into the stamp, or taking the rest of this write back would bring the old pods back too.
  const mustMove = !content || changes.length > 0 || earlierWith(state, next) !== undefined;
  const hasSameChildren = next.size === content?.size && [...next.keys()].every((label) => content.has(label));
  return !mustMove && (hasSameChildren || stamp === undefined) ? { stamp } : stampForNext(situation, state, wanted);
}

/** `tried` are the snapshots that have had a try here before. Their author did not send them with this template. */
function beginFor(
  { workload, policy }: Situation,
  state: State,
  next: Next,
  edits: readonly ChildChange[],
  write: Write,
  tried: ReadonlySet<string | undefined>,
): State {
  const specBefore = write.is === 'update' ? write.specBefore : workload.specDigest;
  const beginning = {
    changes: edits,
    specBefore: policy.pinned ? specBefore : undefined,
    counted: hasOwnCounts(workload),
  };
  if (write.is === 'update' && write.undo) return undo(state, next, beginning);
  const { pins } = next.current;
  const bringsContent = edits.some(({ label }) => isPinned(pins, label) && !tried.has(pinOf(pins, label)));
  return begin(state, next, {
    ...beginning,
    cause: bringsContent && specBefore !== workload.specDigest ? 'template' : 'edit',
  });
}

/** The names of the snapshots that have been rolled back, and of the live content that is still rejected. */
function triedSnapshots(stored: State, live: Comparison): Set<string | undefined> {
  return new Set(
    stored.verdicts.flatMap((verdict) => {
      if (verdict.is === 'withdrawn') return verdict.snapshots;
      if (verdict.is !== 'rejected') return verdict.is === 'failed' ? verdict.snapshot : [];
      const one = live.resolved.find(({ reference }) => reference.label === verdict.label);
      return one?.entry?.state === 'content' && verdict.print.startsWith(one.entry.print)
        ? liveSnapshotName(one)
        : verdict.snapshot;
    }),
  );
}

function warningsFor(
  situation: Situation,
  state: State,
  live: Comparison,
  wanted: Wanted,
  update: Update,
  staged: StagedReaders,
): string[] {
  const { workload } = situation;
  const edits = wanted.changes.filter(({ how }) => how !== 'added' && !update.undo);
  const [skipped] = edits.flatMap(({ label }) => whyHeldBack(situation, state, staged, label) ?? []);
  const approve = `To let that through, run: swell approve -n ${workload.namespace} ${workloadLabel(workload)}`;
  const kept = live.resolved.flatMap((one) => {
    const { label } = one.reference;
    if (!wanted.withheld.has(label) || one.missing || !differsFromPin(situation, wanted.pins, one)) return [];
    const verdict = state.verdicts.find((other) => 'label' in other && other.label === label)?.is;
    const why = verdict
      ? `and its live content is ${verdict}`
      : `because ${whyHeldBack(situation, state, staged, label) ?? ''}`;
    return `${label} ${update.undo ? 'goes back to that revision' : 'keeps its old pin'}, ${why}. ${approve}`;
  });
  return skipped
    ? [`${describeChanges(edits)}, and this update takes that with it although ${skipped}`, ...kept]
    : kept;
}

/** `unavailable` are the snapshots that could not be made. The new pods go without them. */
export function admit(
  situation: Situation,
  stored: State,
  write: Write,
  staged: StagedReaders,
  unavailable?: ReadonlySet<string>,
): Outcome {
  const { workload, policy, children } = situation;
  const update = write.is === 'update' ? write : undefined;
  const basis = { content: stored.current.content, pins: (update?.undo ?? stored.current).pins, forNewPods: true };
  const live = compareWith(situation, children, basis);
  const mayHold = write.is === 'create' || isHeld(workload.owned);
  if (mayHold && shouldHold(situation, live)) return hold(situation, stored, live);

  let state = update ? noteStable(stored, workload.progress) : stored;
  if (update?.undo) state = { ...state, verdicts: rejectUndone(situation, state.verdicts, live.resolved, basis) };
  state = { ...state, verdicts: reviewVerdicts(situation, state, live, basis, staged) };
  const tried = triedSnapshots(stored, live);
  const withheld = [
    ...withheldBy(situation, state, live, basis),
    ...(update ? keptByGates(situation, state, live, basis, update, tried, staged) : []),
  ];
  let wanted = want(situation, live, basis, state.stable, withheld);
  if (update && policy.restartsInPlace) wanted = withoutEdits(situation, wanted, update);

  const { stamp, exposure } = stampFor(situation, state, wanted, update?.undo);
  const keepsStamp = stamp === state.current.stamp;
  // An undo of a user's change brings back pods that had this stamp all along, and what is noted of them.
  const content = basis.content && keepsStamp && wanted.changes.length === 0 ? wanted.kept : wanted.next;
  const pins = pinsFor(situation, wanted, basis, write, unavailable);
  const leaving = { ...state, exposure: currentExposure(situation, basis.pins, live, state.exposure) };
  const next = moveOn(leaving, { ...state.current, stamp, pins, content }, workload.progress);

  const blocked = live.missing.length > 0 ? reportMissing(live, wanted.missing.length === 0) : undefined;
  const left: State = {
    ...state,
    verdicts: verdictsAfterRollout(state, live, wanted.withheld),
    // A copy of a workload may find the pods of its original, and a replacement that was due for them still is.
    exposure: write.is === 'create' && keepsStamp ? state.exposure : exposure,
    wait: blocked && noteWait(state.wait, { cause: 'child', reason: blocked.reason }),
  };
  const edits = write.is === 'create' ? [] : wanted.changes.filter(({ how }) => how !== 'added');
  // Pods that cannot start prove nothing, but pinned content has to be judged once they can.
  const isRollout = edits.some(({ label }) => wanted.missing.length === 0 || isPinned(pins, label));
  const isStamped = write.is === 'release' && !keepsStamp && wanted.missing.length === 0;
  return {
    state: isRollout ? beginFor(situation, left, next, edits, write, tried) : restamp(left, next),
    action: write.is === 'release' ? 'release' : 'stamp',
    effects: {
      events: isStamped ? [configChanged(stamp, 'its children are there')] : [],
      snapshots: snapshotsToMake(situation, pins, live.resolved),
      warnings: update && warningsFor(situation, state, live, wanted, update, staged),
    },
    report: blocked ?? {
      phase: 'Rolling',
      reason: 'its new pods get the current configuration',
      notices: emptyMountNotices(wanted),
    },
    live,
  };
}
