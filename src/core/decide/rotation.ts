// The CSI driver rotates each pod's files on a timer of its own, and gives a new pod the newest versions. So a change of
// a SecretProviderClass is judged by the workload's own pods: only one whose files changed under it has to be replaced.
import type { ChildDigest } from '../model/child.ts';
import type { Pod } from '../model/pod.ts';
import { podsWithStamp, type Inputs } from './context.ts';
import type { Difference } from './difference.ts';

/** For a class whose last rotation is not the one on record. */
export function afterRotation(inputs: Inputs, { keys, mounts, changedAt }: ChildDigest): Difference {
  const { workload, policy, carriedBy } = inputs;
  if (keys.size === 0) return 'unknown';
  if (carriedBy || workload.progress.desired === 0) return 'same';
  const pods = podsWithStamp(inputs);
  if (!pods) return 'unknown';
  const startedBy = ({ containers }: Pod, time = -Infinity): boolean =>
    containers.some(({ startedAt = Infinity }) => startedAt <= time);
  const isStale = (pod: Pod): boolean => {
    const mount = mounts?.get(pod.name);
    // A workload may name a class that it does not mount.
    if (!mount) return startedBy(pod, changedAt);
    // A canary goes first, even if its own timer comes last.
    return startedBy(pod, mount.rotatedAt) || (policy.stage !== undefined && mount.isOutdated === true);
  };
  if (pods.some(isStale)) return 'changed';
  const hasLastRotation = (pod: Pod): boolean => (mounts?.get(pod.name)?.keys ?? keys).identity() === keys.identity();
  return pods.length > 0 && pods.every(hasLastRotation) ? 'same' : 'unknown';
}
