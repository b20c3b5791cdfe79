// A workload whose own start rewrites its child would restart for ever.
import { listSome, printable, splitList } from '../../../lib/text.ts';
import { wholeSecond } from '../../../lib/time.ts';
import { podsWithStamp } from '../../content/situation.ts';
import { Annotation } from '../../workload/names.ts';
import { startTimes } from '../../workload/pod.ts';
import { workloadLabel } from '../../workload/workload.ts';
import { startOf } from '../state.ts';
import type { Wait } from '../wait.ts';
import type { Departure } from './gate.ts';

const MAX_ECHOES = 5;
/** How soon after a container's start a change may be its doing. */
const ECHO_TIME = 60_000;

/** The labels of the changed children that the workload's own pods seem to have written. */
function findEchoes({ situation, state, wanted }: Departure): string[] {
  const { workload, policy } = situation;
  const started = startOf(state.rollout);
  if (!policy.stopsLoops || started === undefined) return [];
  const isEcho = (label: string): boolean => {
    const child = wanted.resolved.find(({ reference }) => reference.label === label)?.child;
    if (typeof child !== 'object') return false;
    const { changedAt } = child;
    // A start shows in the workload's status. If that has long stood still, the pods need not be listed.
    if (changedAt < wholeSecond(started) || changedAt - (workload.statusChangedAt ?? 0) > 2 * ECHO_TIME) return false;
    return (podsWithStamp(situation) ?? []).some((pod) =>
      startTimes(pod).some((start) => start - 1000 <= changedAt && changedAt <= start + ECHO_TIME),
    );
  };
  return wanted.changes.map(({ label }) => label).filter(isEcho);
}

/** How many rollouts in a row were for such changes, if this one goes out. */
export function countEchoes(departure: Departure): number | undefined {
  return findEchoes(departure).length > 0 ? (departure.state.rollout?.echoes ?? 0) + 1 : undefined;
}

export function restartLoop(departure: Departure): Wait | undefined {
  const { situation, state, wanted } = departure;
  const echoes = (state.rollout?.echoes ?? 0) >= MAX_ECHOES ? findEchoes(departure) : [];
  // A change to another child still has to go out.
  if (echoes.length === 0 || echoes.length < wanted.changes.length) return undefined;
  const { workload } = situation;
  const reason = `stopped, because ${printable(listSome(echoes))} has changed just after its pods started, ${MAX_ECHOES} times in a row`;
  const list = [...splitList(workload.annotations[Annotation.exclude]), ...echoes].join();
  const command = `kubectl annotate --overwrite -n ${workload.namespace} ${workloadLabel(workload)} ${Annotation.exclude}=${list}`;
  const message = printable(`Rollouts are ${reason}. If its own start writes that, run: ${command}`);
  return { cause: 'loop', reason, notices: [{ reason: 'RestartLoop', message }] };
}
