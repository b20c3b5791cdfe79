import { isDeepStrictEqual } from 'node:util';
import type { Children } from './child.ts';
import { decide } from './decide.ts';
import type { Decision } from './decision.ts';
import { held, isHeld, originalScheduler } from './hold.ts';
import { marksOf, withMarks, type Marks } from './marks.ts';
import { Annotation, eventTypes } from './names.ts';
import type { WorkloadObject } from './objects.ts';
import type { Options } from './options.ts';
import { childrenToRead, isManageable, readPolicy, type Policy } from './policy.ts';
import { readRecord } from './record.ts';
import type { Reference } from './references.ts';
import type { NamesIn } from './reloader.ts';
import type { Workload } from './workload.ts';

/** A workload as it is in a request: whole, and as swell reads it. */
export interface Submitted {
  object: WorkloadObject;
  workload: Workload;
}

export interface Admitted {
  marks: Marks;
  warnings: string[];
  decision?: Decision;
}

/** An admission in two steps, with the lookup of `wanted` between them. */
export interface Admission {
  wanted: Reference[];
  /** Without children, as after a failed lookup, it changes nothing new. */
  finish: (children?: Children) => Admitted;
}

function bareTemplate(object: WorkloadObject, scheduler: string): unknown {
  const { metadata, spec } =
    withMarks(object, { ...marksOf(object), stamp: undefined, scheduler }).spec?.template ?? {};
  const { annotations, labels, ...rest } = metadata ?? {};
  return [
    { ...annotations },
    { ...labels },
    { ...rest, creationTimestamp: null },
    Object.assign({}, spec, { schedulerName: scheduler }),
  ];
}

/** The marks that the stored object has. The request's own do not count: that makes a second pass change nothing. */
function inheritedMarks(incoming: Marks, old: Marks | undefined, policy: Policy): Marks {
  const ownsStamp = policy.style === 'wave' || old?.stamp !== undefined;
  const marks: Marks = {
    stamp: ownsStamp ? old?.stamp : incoming.stamp,
    record: old?.record,
    rollout: old?.rollout,
    scheduler: originalScheduler(incoming, old),
    restartAt: incoming.restartAt,
  };
  return old && isHeld(old) ? held(marks) : marks;
}

function optInWarnings(
  policy: Policy,
  oldPolicy: Policy | undefined,
  marks: Marks,
  free: boolean,
  options: Options,
): string[] {
  if (oldPolicy?.style && !policy.style) {
    return [
      'this update drops the opt-in, so swell will no longer restart the workload when its configuration changes',
    ];
  }
  if (policy.style !== 'wave' || oldPolicy?.style !== undefined || free) return [];
  if (marks.stamp !== undefined) return ['opting in restarts the pods once, unless their stamp is still right'];
  return options.adoptExisting
    ? []
    : ['opting in restarts the pods once, since nobody knows what configuration they read'];
}

function stampWarnings(incoming: Marks, old: Marks | undefined, final: Marks, newTemplate: boolean): string[] {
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
  const given = incoming.workload.marks;
  const before = old?.workload.marks;
  const policy = readPolicy(incoming.workload, options, namesIn);
  const oldPolicy = old && readPolicy(old.workload, options, namesIn);
  const concerned =
    policy.style !== undefined ||
    oldPolicy?.style !== undefined ||
    before?.record !== undefined ||
    [given, before].some((marks) => marks && isHeld(marks));
  const marks = concerned && readRecord(given) !== 'newer' ? inheritedMarks(given, before, policy) : given;
  const newTemplate =
    !old ||
    !isDeepStrictEqual(
      bareTemplate(incoming.object, originalScheduler(marks)),
      bareTemplate(old.object, originalScheduler(old.workload.marks)),
    );
  // Opt-outs and workloads over the limit need no children, so they are decided on any update.
  const needsChildren = isManageable(policy, marks);
  const carriedBy = old ? 'update' : 'create';

  const finish = (children?: Children): Admitted => {
    const decision =
      needsChildren && !(newTemplate && children)
        ? undefined
        : decide({
            workload: { ...incoming.workload, marks },
            policy,
            children: children ?? new Map(),
            options,
            now: 0,
            carriedBy,
          });
    const final = decision?.change?.marks ?? marks;
    const warnings = decision?.notices
      .filter(({ reason }) => eventTypes[reason] === 'Warning')
      .map(({ message }) => message) ?? [
      ...policy.problems,
      ...(isHeld(final) ? ['its pods are still held, until all that they require exists'] : []),
    ];
    if (concerned) warnings.push(...optInWarnings(policy, oldPolicy, final, newTemplate, options));
    if (policy.style === 'wave' || (policy.style && final.stamp !== given.stamp)) {
      warnings.push(...stampWarnings(given, before, final, newTemplate));
    }
    return { marks: final, warnings, decision };
  };
  return { wanted: needsChildren && newTemplate ? childrenToRead(policy) : [], finish };
}
