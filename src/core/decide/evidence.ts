import { wholeSecond } from '../../lib/time.ts';
import type { ChildDigest, ChildState } from '../workload/child.ts';
import { startTimes, type Pod } from '../workload/pod.ts';
import type { Moment } from '../state/moment.ts';
import type { Drift } from '../state/waiting.ts';

/** What takes a request to learn, and so is loaded only when a decision asks for it. */
export interface Evidence {
  /** Wave's hash of the children, which takes their values. */
  waveHash?: string | null;
  /** The workload's own active pods. */
  pods?: readonly Pod[] | null;
}

/** Gives nothing if the evidence is not loaded, or cannot be had, which is `null` in `Evidence`. */
export type Ask = <Name extends keyof Evidence>(name: Name) => NonNullable<Evidence[Name]> | undefined;

/** The kubelet reads the configuration a moment before the container starts, and times are cut to the second. */
const SLACK = 1000;
/** How long a container's start may take to show in its pod's status. */
export const STATUS_LAG = 3000;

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
      (isEdited ? startedAt <= child.changedAt + SLACK : isBefore(pod, startedAt, lastChange(child, 0))),
  );
}

export function startedDuring(pod: Pod, { since, until = Infinity, wasAway, containers }: Drift): boolean {
  if (wasAway && pod.createdAt >= until) return false;
  // One that is waiting will read the content of its start.
  const readers = pod.containers.filter(
    ({ name, waitingReason }) => (containers?.includes(name) ?? true) && waitingReason === undefined,
  );
  if (readers.length === 0 && pod.containers.length > 0) return false;
  return startTimes({ ...pod, containers: readers }).some(
    (start) => !isBefore(pod, start, since) && start <= until + SLACK,
  );
}
