import { isDeepStrictEqual } from 'node:util';
import { NOTHING_TO_FOLLOW, readsNothing } from '../decide/adoption.ts';
import { decide } from '../decide/decide.ts';
import type { Decision } from '../decide/decision.ts';
import { held, isHeld, originalScheduler, released } from '../decide/hold.ts';
import type { Children, NamesIn } from '../model/child.ts';
import { Annotation, eventTypes } from '../model/names.ts';
import type { WorkloadObject } from '../model/objects.ts';
import { fits, withoutAnnotations, type OwnedFields } from '../model/owned-fields.ts';
import { canonicalTemplate } from '../model/template.ts';
import type { Workload } from '../model/workload.ts';
import type { Options } from '../policy/options.ts';
import { childrenToRead, isManageable, readPolicy, type Policy } from '../policy/policy.ts';
import type { Reference } from '../policy/references.ts';
import { readRecord } from '../state/record.ts';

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
  /** Without children, as after a failed lookup, it only carries the stored fields over. */
  finish: (children?: Children) => Admitted;
}

function sameTemplate(incoming: Submitted, old: Submitted, owned: OwnedFields): boolean {
  return (
    originalScheduler(owned) === originalScheduler(old.workload.owned) &&
    isDeepStrictEqual(canonicalTemplate(incoming.object.spec?.template), canonicalTemplate(old.object.spec?.template))
  );
}

/** swell's fields as the stored object has them. The request's own are ignored, so a second pass changes nothing. */
function inheritedFields(incoming: OwnedFields, old: OwnedFields | undefined, policy: Policy): OwnedFields {
  // A copy of a live workload keeps its stamp if the record that comes with it still holds: it may find its pods again.
  const source = old ?? (readRecord(incoming) ? { ...incoming, rollout: undefined, waiting: undefined } : undefined);
  const ownsStamp = policy.needsStamp || old?.stamp !== undefined;
  const owned: OwnedFields = {
    stamp: ownsStamp ? source?.stamp : incoming.stamp,
    record: source?.record,
    rollout: source?.rollout,
    waiting: source?.waiting,
    scheduler: originalScheduler(incoming, old),
    restartAt: incoming.restartAt,
  };
  return old && isHeld(old) ? held(owned) : owned;
}

function optInWarnings(
  policy: Policy,
  oldPolicy: Policy | undefined,
  owned: OwnedFields,
  free: boolean,
  options: Options,
): string[] {
  if (oldPolicy?.optedIn && !policy.optedIn) {
    return [
      'this update drops the opt-in, so swell will no longer restart the workload when its configuration changes',
    ];
  }
  if (!policy.needsStamp || oldPolicy?.optedIn === true || free) return [];
  if (readsNothing(policy)) return [NOTHING_TO_FOLLOW.message];
  if (owned.stamp !== undefined) return ['opting in restarts the pods once, unless their stamp is still right'];
  return options.adoptExisting
    ? []
    : ['opting in restarts the pods once, since nobody knows what configuration they read'];
}

function stampWarnings(
  incoming: OwnedFields,
  old: OwnedFields | undefined,
  final: OwnedFields,
  newTemplate: boolean,
): string[] {
  if (incoming.stamp === undefined || incoming.stamp === old?.stamp) return [];
  if (!newTemplate && incoming.stamp !== final.stamp) {
    return [
      `the pod template differs only by ${Annotation.stamp}, which swell keeps as it is. kubectl rollout undo does not bring configuration back: revert the ConfigMap or Secret. If the stamp is in a manifest, remove it`,
    ];
  }
  // With its record, it is swell's own first pass, or a copy of a live object.
  if (readRecord(incoming)) return [];
  return [`swell sets ${Annotation.stamp} itself: remove it from the manifest`];
}

export function beginAdmission(
  incoming: Submitted,
  old: Submitted | undefined,
  options: Options,
  namesIn: NamesIn,
): Admission {
  const given = incoming.workload.owned;
  const before = old?.workload.owned;
  const policy = readPolicy(incoming.workload, options, namesIn);
  const oldPolicy = old && readPolicy(old.workload, options, namesIn);
  const concerned =
    policy.optedIn ||
    oldPolicy?.optedIn === true ||
    before?.record !== undefined ||
    [given, before].some((owned) => owned && isHeld(owned));
  const owned = concerned && readRecord(given) !== 'newer' ? inheritedFields(given, before, policy) : given;
  const newTemplate = !old || !sameTemplate(incoming, old, owned);
  // Opt-outs and workloads over the limit need no children, so they are decided on any update.
  const needsChildren = isManageable(policy, owned);
  const carriedBy = old ? 'update' : 'create';

  const finish = (children?: Children): Admitted => {
    const decision =
      needsChildren && !(newTemplate && children)
        ? undefined
        : decide({
            workload: { ...incoming.workload, owned },
            policy,
            children: children ?? new Map(),
            options,
            now: 0,
            carriedBy,
            evidence: { pods: null },
          });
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
    if (concerned) warnings.push(...optInWarnings(policy, oldPolicy, final, newTemplate, options));
    if (policy.needsStamp || (policy.optedIn && final.stamp !== given.stamp)) {
      warnings.push(...stampWarnings(given, before, final, newTemplate));
    }
    return { owned: final, warnings, decision };
  };
  return { wanted: needsChildren && newTemplate ? childrenToRead(policy) : [], finish };
}
