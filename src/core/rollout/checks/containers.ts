// Trouble that fails a rollout long before its deadline.
import { CLOCK_SLACK } from '../../content/moment.ts';
import { CONFIG_ERROR, describeContainer, describeRestarts, healthOf } from '../pod-health.ts';
import { PASS, type Finding, type Trial } from './check.ts';

const MAX_RESTARTS = 3;

export function containersStayUp({ situation, status, baseline, pods, bakeTime = 0 }: Trial): Finding {
  if (!pods) return { is: 'cannot tell', reason: 'its pods cannot be seen' };
  for (const pod of pods) {
    // Going back to earlier content keeps old pods, whose restarts may be from long ago.
    const isNew = pod.createdAt >= status.started - CLOCK_SLACK;
    for (const container of pod.containers) {
      const { restarts, ready, isRunning, startedAt = 0 } = container;
      if (restarts < baseline.restarts + MAX_RESTARTS || (isRunning && !isNew)) continue;
      // An init container that has finished is done with its trouble, and so is a container that has baked since.
      const recoveredAt = !ready ? Infinity : isRunning ? startedAt + bakeTime : 0;
      if (situation.now < recoveredAt)
        return { is: 'fail', reason: describeRestarts(pod, container), blame: 'content', until: recoveredAt };
    }
  }
  return PASS;
}

export function containersStart({ situation, live, baseline, pods = [] }: Trial): Finding {
  // The kubelet gives the same error for a Secret that is missing, and that is not the new content's fault.
  if (live.missing.length > 0) return PASS;
  let until = Infinity;
  for (const pod of pods) {
    const stuck = pod.containers.find(({ waitingReason }) => waitingReason === CONFIG_ERROR);
    if (!stuck) continue;
    const health = healthOf(pod, baseline, situation.now);
    if (health.is !== 'starting')
      return { is: 'fail', reason: `${describeContainer(pod, stuck)} is in ${CONFIG_ERROR}`, blame: 'content' };
    until = Math.min(until, health.until);
  }
  return { is: 'pass', until };
}
