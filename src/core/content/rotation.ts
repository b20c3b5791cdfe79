// The CSI driver rotates each pod's files on a timer of its own, and gives a new pod the newest versions. So a change of
// a SecretProviderClass is judged by the workload's own pods: only one whose files changed under it has to be replaced.
import type { ChildDigest } from '../workload/child.ts';
import type { Pod } from '../workload/pod.ts';
import { podsWithStamp, type Situation } from './situation.ts';

/** `isOnRecord`: the record has the versions of the last rotation. A pod may still have been rotated back to those. */
export function afterRotation(
  situation: Situation,
  { keys, mounts, changedAt }: ChildDigest,
  isOnRecord: boolean,
): 'same' | 'changed' | 'unknown' {
  const { workload, policy } = situation;
  if (keys.size === 0) return isOnRecord ? 'same' : 'unknown';
  if (workload.progress.desired === 0) return 'same';
  const pods = podsWithStamp(situation);
  if (!pods) return 'unknown';
  // The first mount comes before the start, and a time that swell has not seen itself is cut to the second.
  const startedBefore = ({ containers }: Pod, time = -Infinity): boolean =>
    containers.some(({ startedAt = Infinity }) => startedAt < time);
  const isStale = (pod: Pod): boolean => {
    const mount = mounts?.get(pod.name);
    // A workload may name a class that it does not mount.
    if (!mount) return !isOnRecord && startedBefore(pod, changedAt + 1000);
    // A canary goes first, even if its own timer comes last.
    return (
      startedBefore(pod, mount.rotatedAt) || (!isOnRecord && policy.stage !== undefined && mount.isOutdated === true)
    );
  };
  if (pods.some(isStale)) return 'changed';
  const hasLastRotation = (pod: Pod): boolean => (mounts?.get(pod.name)?.keys ?? keys).identity() === keys.identity();
  return isOnRecord || (pods.length > 0 && pods.every(hasLastRotation)) ? 'same' : 'unknown';
}
