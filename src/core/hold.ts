import type { Marks } from './marks.ts';
import { DEFAULT_SCHEDULER, HOLD_SCHEDULER, type Notice } from './names.ts';
import type { PodObject, WorkloadObject } from './objects.ts';
import type { Policy } from './policy.ts';
import type { Reading } from './readings.ts';
import type { Workload } from './workload.ts';

export function isHeld(marks: Marks): boolean {
  return marks.scheduler === HOLD_SCHEDULER;
}

/** The scheduler that the owner chose. The invalid one comes back by undo and restore, and is never that. */
export function originalScheduler(marks: Marks, old?: Marks): string {
  const candidates = [marks.scheduler, marks.savedScheduler, old?.scheduler, old?.savedScheduler];
  return candidates.find((name) => name && name !== HOLD_SCHEDULER) ?? DEFAULT_SCHEDULER;
}

export function held(marks: Marks): Marks {
  return { ...marks, scheduler: HOLD_SCHEDULER, savedScheduler: originalScheduler(marks) };
}

export function released(marks: Marks): Marks {
  return { ...marks, scheduler: originalScheduler(marks), savedScheduler: undefined };
}

export function shouldHold(workload: Workload, policy: Policy, readings: readonly Reading[]): boolean {
  // Pods below a partition are always made from the first revision, so they could never be released.
  if (!policy.mayHold || workload.partition > 0) return false;
  // A pod that makes its own child has to be scheduled first.
  return readings.some(({ missing }) => missing && (missing.mounted || !workload.mayMakeChildren));
}

export function releaseNotices(workload: Workload): Notice[] {
  const enabled: Notice = { reason: 'SchedulingEnabled', message: 'Enabled scheduling: the hold is released' };
  if (!workload.paused) return [enabled];
  return [enabled, { reason: 'PodsStillHeld', message: 'Its pods stay held while it is paused: resume it' }];
}

/**
 * What to do about a pod that waits for the invalid scheduler, given its owner as it is now. An ordered StatefulSet
 * never replaces a Pending pod, nor does anything that is `OnDelete`, so the release has to.
 */
export function judgeHeldPod(pod: PodObject, owner: WorkloadObject): 'delete' | 'partitioned' | 'early' | 'leave' {
  const ownerUid = pod.metadata?.ownerReferences?.find(({ controller }) => controller)?.uid;
  const waiting = pod.spec?.schedulerName === HOLD_SCHEDULER && !pod.spec.nodeName && !pod.metadata?.deletionTimestamp;
  const ownerHeld = owner.spec?.template?.spec?.schedulerName === HOLD_SCHEDULER;
  if (!waiting || ownerHeld || ownerUid !== owner.metadata?.uid) return 'leave';
  const ordinal = Number(/\d+$/.exec(pod.metadata?.name ?? '')?.[0]) - (owner.spec?.ordinals?.start ?? 0);
  const partition = owner.spec?.updateStrategy?.rollingUpdate?.partition ?? 0;
  if (partition > 0 && ordinal < partition) return 'partitioned';
  // Until its controller has seen the release, the replacement would be held too.
  return Number(owner.status?.observedGeneration ?? 0) >= (owner.metadata?.generation ?? 0) ? 'delete' : 'early';
}
