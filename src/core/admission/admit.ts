import { isDeepStrictEqual } from 'node:util';
import { NOTHING_TO_FOLLOW, readsNothing } from '../decide/adoption.ts';
import { decide } from '../decide/decide.ts';
import type { Decision, Situation } from '../decide/decision.ts';
import { held, isHeld, originalScheduler, released } from '../decide/hold.ts';
import { liveSnapshotName } from '../decide/pinning.ts';
import { Annotation, eventTypes, Label } from '../workload/names.ts';
import type { WorkloadObject } from '../workload/objects.ts';
import { fits, withoutAnnotations, type OwnedFields } from '../workload/owned-fields.ts';
import { canonicalTemplate } from '../workload/template.ts';
import type { Workload } from '../workload/workload.ts';
import type { Options } from '../policy/options.ts';
import { childrenToRead, isManageable, readPolicy, snapshotsNamedBy, type Policy } from '../policy/policy.ts';
import type { Reference } from '../policy/references.ts';
import { parsePins, withPins } from '../content/pins.ts';
import { readRecord } from '../state/record.ts';
import { readWaiting, writeWaiting } from '../state/waiting.ts';
import type { AdmissionContext } from './review.ts';
import { isRevision, mayBeUndo, undoRefusal } from './undo.ts';

/** A workload as it is in a request: whole, and as swell reads it. */
export interface Submitted {
  object: WorkloadObject;
  workload: Workload;
}

export interface Admitted {
  owned: OwnedFields;
  warnings: string[];
  decision?: Decision;
}

/** An admission in two steps, with the lookup of `wanted` between them. */
export interface Admission {
  wanted: Reference[];
  /** Set if the revisions of this workload have to be looked up too. */
  revisionsOf?: Workload;
  /** Without a lookup, as after one has failed, it only carries the stored fields over. */
  finish: (lookup?: Lookup) => Admitted;
}

export interface Lookup extends Pick<Situation, 'children' | 'unavailable'> {
  revisions?: readonly WorkloadObject[];
}

export function sameTemplate(incoming: Submitted, old: Submitted, owned: OwnedFields): boolean {
  return (
    originalScheduler(owned) === originalScheduler(old.workload.owned) &&
    isDeepStrictEqual(canonicalTemplate(incoming.object.spec?.template), canonicalTemplate(old.object.spec?.template))
  );
}

/** swell's fields as the stored object has them. The request's own are ignored, so a second pass changes nothing. */
function inheritedFields(incoming: OwnedFields, old: OwnedFields | undefined, policy: Policy): OwnedFields {
  // A copy of a live workload keeps its stamp if the record that comes with it still holds: it may find its pods again.
  const source =
    old ??
    (readRecord(incoming)
      ? {
          ...incoming,
          rollout: undefined,
          waiting: writeWaiting({ drift: readWaiting(incoming).drift }, undefined),
          revisions: undefined,
        }
      : undefined);
  const ownsStamp = policy.needsStamp || old?.stamp !== undefined;
  const owned: OwnedFields = {
    stamp: ownsStamp ? source?.stamp : incoming.stamp,
    record: source?.record,
    rollout: source?.rollout,
    waiting: source?.waiting,
    revisions: source?.revisions,
    scheduler: originalScheduler(incoming, old),
    restartAt: incoming.restartAt,
  };
  const pinned = withPins(owned, (old ?? policy.pinned) ? source?.pins : undefined);
  return old && isHeld(old) ? held(pinned) : pinned;
}

function optInWarnings(
  policy: Policy,
  oldPolicy: Policy | undefined,
  owned: OwnedFields,
  free: boolean,
  options: Options,
): string[] {
  if (oldPolicy?.optedIn && !policy.optedIn && !oldPolicy.inherited.includes(Label.enabled)) {
    return [
      'this update drops the opt-in, so swell will no longer restart the workload when its configuration changes',
    ];
  }
  if (policy.adoptsPods || oldPolicy?.optedIn === true || free) return [];
  if (readsNothing(policy)) return [NOTHING_TO_FOLLOW.message];
  if (owned.stamp !== undefined) return ['opting in restarts the pods once, unless their stamp is still right'];
  return options.adoptExisting
    ? []
    : ['opting in restarts the pods once, since nobody knows what configuration they read'];
}

function pinWarnings(policy: Policy, oldPolicy: Policy | undefined, final: OwnedFields, free: boolean): string[] {
  if (!oldPolicy || free || policy.pinned === oldPolicy.pinned || policy.pinned === (final.pins !== undefined))
    return [];
  if (policy.pinned && !policy.references.some(({ pinnable }) => pinnable))
    return [`${Annotation.pin}: it reads no ConfigMap that could be pinned`];
  return [`turning pinning ${policy.pinned ? 'on' : 'off'} restarts the pods once`];
}

/** A workload that is created, or is not pinned, has no earlier content to keep. */
function rejectedElsewhere(
  decision: Decision | undefined,
  final: OwnedFields,
  rejectionsOf: AdmissionContext['rejectionsOf'],
): string[] {
  return (decision?.resolved ?? []).flatMap((one) => {
    const { id, label, name } = one.reference;
    const rejections = one.reference.kind === 'ConfigMap' ? rejectionsOf(id, label) : [];
    const live = rejections.length > 0 ? liveSnapshotName(one) : undefined;
    const by = rejections.find(({ snapshot }) => snapshot === live);
    const getsIt = (parsePins(final.pins).get(name) ?? live) === live;
    return by && getsIt
      ? `the new pods get the live content of ${label}, which ${by.workload} has rejected, because ${by.reason}`
      : [];
  });
}

function stampWarnings(
  incoming: OwnedFields,
  old: OwnedFields | undefined,
  final: OwnedFields,
  newTemplate: boolean,
): string[] {
  if (incoming.stamp === undefined || incoming.stamp === old?.stamp) return [];
  const advice =
    'kubectl rollout undo does not bring configuration back unless it is pinned: revert the ConfigMap or Secret. If the stamp is in a manifest, remove it';
  const isReplaced = incoming.stamp !== final.stamp;
  if (!newTemplate && isReplaced)
    return [`the pod template differs only by ${Annotation.stamp}, which swell keeps as it is. ${advice}`];
  // With its record, it is swell's own first pass, or a copy of a live object.
  if (readRecord(incoming)) return [];
  const stored = old && readRecord(old);
  if (isReplaced && typeof stored === 'object' && stored.earlier.some(({ stamp }) => stamp === incoming.stamp))
    return [`the pod template has an earlier ${Annotation.stamp}, which swell replaces. ${advice}`];
  return [`swell sets ${Annotation.stamp} itself: remove it from the manifest`];
}

export function beginAdmission(
  incoming: Submitted,
  old: Submitted | undefined,
  { options, namesIn, peersOf, rejectionsOf }: AdmissionContext,
): Admission {
  const given = incoming.workload.owned;
  const before = old?.workload.owned;
  // The snapshots to look up are those of the stored template, whatever the request has.
  const policy = readPolicy({ ...incoming.workload, owned: before ?? given }, options, namesIn);
  const oldPolicy = old && readPolicy(old.workload, options, namesIn);
  const concerned =
    policy.optedIn ||
    oldPolicy?.optedIn === true ||
    before?.record !== undefined ||
    [given, before].some((owned) => owned && (isHeld(owned) || owned.pins !== undefined));
  const owned = concerned && readRecord(given) !== 'newer' ? inheritedFields(given, before, policy) : given;
  const newTemplate = !old || !sameTemplate(incoming, old, owned);
  // Opt-outs and workloads over the limit need no children, so they are decided on any update that leaves no pins behind.
  const needsChildren = isManageable(policy, owned);
  const isDecidedAnyway = !needsChildren && (newTemplate || policy.optedIn || owned.pins === undefined);
  const carriedBy = old ? 'update' : 'create';
  const checksUndo = needsChildren && policy.pinned && mayBeUndo(incoming, old, newTemplate);

  const finish = (lookup?: Lookup): Admitted => {
    const workload = { ...incoming.workload, owned };
    const situation: Situation = {
      workload,
      policy,
      children: lookup?.children ?? new Map(),
      unavailable: lookup?.unavailable,
      options,
      now: 0,
      carriedBy,
      referencesBefore: oldPolicy?.references,
      evidence: { pods: null },
      peers: { staged: peersOf(workload, policy), turn: 'go' },
    };
    const isUndo = checksUndo && isRevision(incoming, lookup?.revisions ?? []);
    const refusal = isUndo ? undoRefusal(situation, given) : undefined;
    const undo = isUndo && refusal === undefined ? given : undefined;
    const decision =
      isDecidedAnyway || (needsChildren && lookup && (newTemplate || undo))
        ? decide({ ...situation, undo })
        : undefined;
    const wanted = decision?.change?.owned ?? owned;
    // swell never rejects a write, and the API server would if what is carried over made the annotations too large.
    const final = !concerned || fits(wanted, incoming.workload.room) ? wanted : withoutAnnotations(released(wanted));
    const warnings = decision?.notices
      .filter(({ reason }) => eventTypes[reason] === 'Warning')
      .map(({ message }) => message) ?? [
      ...policy.problems,
      ...(isHeld(final) ? ['its pods are still held, until all that they require exists'] : []),
    ];
    if (final !== wanted && !decision)
      warnings.push('its annotations leave no room for the record, so swell leaves it alone');
    warnings.push(
      ...(decision?.warnings ?? []),
      ...(refusal ? [refusal] : []),
      ...rejectedElsewhere(decision, final, rejectionsOf),
      ...pinWarnings(policy, oldPolicy, final, newTemplate),
    );
    if (concerned) warnings.push(...optInWarnings(policy, oldPolicy, final, newTemplate, options));
    if (!isUndo && (policy.needsStamp || (policy.optedIn && final.stamp !== given.stamp))) {
      warnings.push(...stampWarnings(given, before, final, newTemplate));
    }
    return { owned: final, warnings, decision };
  };
  const undone = checksUndo ? snapshotsNamedBy(incoming.workload.namespace, given.pins) : [];
  return {
    wanted: needsChildren && (newTemplate || checksUndo) ? [...childrenToRead(policy), ...undone] : [],
    revisionsOf: checksUndo ? old?.workload : undefined,
    finish,
  };
}
