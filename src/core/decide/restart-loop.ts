// A workload whose own start rewrites its child would restart for ever.

import { listSome, printable, splitList } from '../../lib/text.ts';
import { wholeSecond } from '../../lib/time.ts';
import { Annotation, type Notice } from '../workload/names.ts';
import { startTimes } from '../workload/pod.ts';
import { workloadLabel, type Workload } from '../workload/workload.ts';
import { readRollout } from '../state/rollout.ts';
import type { ChildChange } from './compare.ts';
import { podsWithStamp, type DecisionContext } from './context.ts';
import type { Wait } from './decision.ts';

const MAX_ECHOES = 5;
/** How soon after a container's start a change may be its doing. */
const ECHO_TIME = 60_000;

export interface Echoes {
  /** The changed children that its own pods seem to have written. */
  children: string[];
  /** How many rollouts in a row were for such changes, if this one goes out. */
  count?: number;
  wait?: Wait;
}

export function findEchoes(context: DecisionContext): Echoes {
  const { workload, policy, changes, resolved } = context;
  const last = policy.stopsLoops ? readRollout(workload.owned) : undefined;
  const isEcho = ({ label }: ChildChange): boolean => {
    const child = resolved.find(({ reference }) => reference.label === label)?.child;
    if (typeof child !== 'object' || last?.started === undefined) return false;
    const { changedAt } = child;
    // A start shows in the workload's status, so one that has long stood still spares listing the pods.
    if (changedAt < wholeSecond(last.started) || changedAt - (workload.statusChangedAt ?? 0) > 2 * ECHO_TIME)
      return false;
    return (podsWithStamp(context) ?? []).some((pod) =>
      startTimes(pod).some((start) => start - 1000 <= changedAt && changedAt <= start + ECHO_TIME),
    );
  };
  const children = changes.filter(isEcho).map(({ label }) => label);
  if (children.length === 0) return { children };
  const count = (last?.echoes ?? 0) + 1;
  const reason = `stopped, because ${printable(listSome(children))} has changed just after its pods started, ${MAX_ECHOES} times in a row`;
  // A change to another child still has to go out.
  const stops = count > MAX_ECHOES && children.length === changes.length;
  return { children, count, wait: stops ? { cause: 'loop', reason } : undefined };
}

export function restartLoopNotice(workload: Workload, { children, wait }: Echoes): Notice {
  const list = [...splitList(workload.annotations[Annotation.exclude]), ...children].join();
  const command = `kubectl annotate --overwrite -n ${workload.namespace} ${workloadLabel(workload)} ${Annotation.exclude}=${list}`;
  return {
    reason: 'RestartLoop',
    message: printable(`Rollouts are ${wait?.reason ?? ''}. If its own start writes that, run: ${command}`),
  };
}
