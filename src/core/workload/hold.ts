import { DEFAULT_SCHEDULER, HOLD_SCHEDULER, type Notice } from './names.ts';
import type { PodObject, WorkloadObject } from './objects.ts';
import type { OwnedFields } from './owned-fields.ts';
import type { Workload } from './workload.ts';

export function isHeld(owned: OwnedFields): boolean {
  return owned.scheduler === HOLD_SCHEDULER;
}

/** The scheduler that the owner chose. The invalid one comes back by undo and restore, and is never that. */
export function originalScheduler(owned: OwnedFields, old?: OwnedFields): string {
  const candidates = [owned.scheduler, owned.savedScheduler, old?.scheduler, old?.savedScheduler];
  return candidates.find((name) => name && name !== HOLD_SCHEDULER) ?? DEFAULT_SCHEDULER;
}

export function held(owned: OwnedFields): OwnedFields {
  return { ...owned, scheduler: HOLD_SCHEDULER, savedScheduler: originalScheduler(owned) };
}

export function released(owned: OwnedFields): OwnedFields {
  return { ...owned, scheduler: originalScheduler(owned), savedScheduler: undefined };
}

export function releaseNotices({ paused, keepsFirstTemplate, standsFor, row }: Workload): Notice[] {
  const enabled: Notice = { reason: 'SchedulingEnabled', message: 'Enabled scheduling: the hold is released' };
  if (paused)
    return [enabled, { reason: 'PodsStillHeld', message: 'Its pods stay held while it is paused: resume it' }];
  if (!keepsFirstTemplate || !(standsFor?.row ?? row).isArgo) return [enabled];
  const message =
    'If Argo has made its held revision the stable one, its pods stay held until you run: kubectl argo rollouts promote --full';
  return [enabled, { reason: 'PodsStillHeld', message }];
}

/**
 * What to do about a pod that waits for the invalid scheduler, given its owner as it is now. An ordered StatefulSet
 * never replaces a Pending pod, nor does anything that is `OnDelete`, so the release has to.
 */
export function actionForHeldPod(pod: PodObject, owner: WorkloadObject): 'delete' | 'partitioned' | 'early' | 'leave' {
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
