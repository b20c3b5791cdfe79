// Whether a container started before or after a child changed. Kubernetes gives both times to the second.
import { formatTime, wholeSecond } from '../../lib/time.ts';
import type { ChildDigest, ChildState } from '../workload/child.ts';
import { startTimes, type Pod } from '../workload/pod.ts';

/** A whole second. If it is that of a write, the write's resource version tells what came before it in that second. */
export interface Moment {
  time: number;
  version?: number;
}

/** A time in which live content differed from what the template stands for. A container that started then got it. */
export interface Exposure {
  since: Moment;
  /** Unset while it still differs. */
  until?: number;
  /** The template was another one meanwhile, so a pod that was created as the exposure ended came after it. */
  wasAway?: boolean;
  children: string[];
  /** The containers that would have got that content. Unset for all. */
  containers?: string[];
}

/** The kubelet reads the configuration a moment before the container starts. */
const READ_BEFORE_START = 1000;
/** How long a container's start may take to show in its pod's status. */
export const STATUS_LAG = 3000;
/** How far swell's clock may be from the cluster's, or from what it was a moment ago. */
export const CLOCK_SLACK = 10_000;

export function momentId({ time, version }: Moment): string {
  return [formatTime(time), version].filter(Boolean).join(' ');
}

export function earliest(moments: readonly Moment[]): Moment | undefined {
  return moments.toSorted((a, b) => a.time - b.time || (a.version ?? 0) - (b.version ?? 0))[0];
}

/** In the same second, a pod that has not been written to since the moment must have started before it. */
export function isBefore(pod: Pod, start: number, { time, version = 0 }: Moment): boolean {
  return start < time || (start === time && pod.version < version);
}

export function lastChange(child: ChildState, now: number): Moment {
  return typeof child === 'object'
    ? { time: child.changedAt, version: Number(child.version) || undefined }
    : { time: wholeSecond(now) };
}

/** Whether a container of the pod may have started before the child had its present content. */
export function mayPredate(pod: Pod, child: ChildDigest): boolean {
  const isEdited = child.changedAt > child.createdAt;
  return pod.containers.some(
    ({ startedAt }) =>
      startedAt !== undefined &&
      (isEdited ? startedAt <= child.changedAt + READ_BEFORE_START : isBefore(pod, startedAt, lastChange(child, 0))),
  );
}

export function startedDuring(pod: Pod, { since, until = Infinity, wasAway, containers }: Exposure): boolean {
  if (wasAway && pod.createdAt >= until) return false;
  // A container that is waiting has read nothing yet.
  const readers = pod.containers.filter(
    ({ name, waitingReason }) => (containers?.includes(name) ?? true) && waitingReason === undefined,
  );
  if (readers.length === 0 && pod.containers.length > 0) return false;
  return startTimes({ ...pod, containers: readers }).some(
    (start) => !isBefore(pod, start, since) && start <= until + READ_BEFORE_START,
  );
}
