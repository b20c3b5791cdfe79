import type { Json } from '../../scripts/control-plane/api.ts';
import { stampOf } from '../fixtures/manifests.ts';
import type { History } from './history.ts';
import { ABSENT, contentOf, type Read } from './reads.ts';
import { startedOn, startsOf } from './starts.ts';
import { isExcluded, isGap, isReloaderStyle, podStampOf, templateReadsOf } from './workloads.ts';

/** swell is expected to know of any content that was live for this long while it was watching. */
export const NOTICE_TIME = 1000;

/** How long a workload may go without a record while a new leader is elected. */
const ADOPTION_TIME = 20_000;

export interface StalePod {
  workload: string;
  pod: string;
  start: string;
  what: string;
  /** Nothing that swell could have seen shows it. */
  unknowable: boolean;
}

function judgeRead(history: History, id: string, podId: string, wanted: Read) {
  const [workload, pod] = [history.latest(id), history.latest(podId)];
  const current = contentOf(wanted, history.latest(wanted.child));
  const started = startedOn(history, pod, wanted);
  if (!started) return { start: '', what: `has not started on ${wanted.child}`, unknowable: false };

  const { start, read } = started;
  const writes = history.writesOf(read.child);
  const contentAt = (index: number) => contentOf(read, writes[index]!.object);
  // Where a child's coming is no change, a container that started without it is as good as one on its first version.
  let index = started.index;
  while (index < writes.length - 1 && isGap(workload, contentAt(index))) index++;
  const isNothing = (content: string) => content === ABSENT || content === '[]';
  if (isGap(workload, current) || contentAt(index) === current || [contentAt(index), current].every(isNothing))
    return undefined;

  let [first, last] = [index, index];
  while (first > 0 && contentAt(first - 1) !== current) first--;
  while (last < writes.length - 1 && contentAt(last + 1) !== current) last++;
  const wentAt = writes[last + 1]?.at ?? Infinity;
  const isBrief = (from: number, to = wentAt) => history.watchedTime({ from, to }) < NOTICE_TIME;
  const reported = history.writesOf(podId).find(({ object }) => {
    return object && startsOf(object).some(({ containerID }) => containerID === start.containerID);
  })!;
  // When it came to have no stamp. If swell did not see that, this is a first adoption, which restarts nothing.
  const appeared = history.writesOf(id).findLast(({ object }, n, all) => {
    const before = all[n - 1]?.object;
    return object && (!before || before.metadata.uid !== object.metadata.uid || stampOf(before) !== stampOf(object));
  })!;

  // A difference that lasts shows in any comparison. Only these leave no trace for swell to find later.
  const wasReverted = first > 1;
  const unknowable =
    (wasReverted && (isBrief(writes[first]!.at) || reported.at > wentAt + NOTICE_TIME)) ||
    (index > started.index && isBrief(writes[index]!.at)) ||
    (isReloaderStyle(workload) &&
      podStampOf(pod) === undefined &&
      (isBrief(appeared.at) || history.hasBlindSpan({ from: appeared.at, to: wentAt + ADOPTION_TIME })));
  const how = wasReverted ? 'reverted' : 'old';
  const what = `runs on ${how} content of ${wanted.child}, from revision ${writes[started.index]!.revision}`;
  return { start: start.containerID, what, unknowable };
}

/** The pods that do not run on what their workloads read now. */
export function stalePods(history: History): StalePod[] {
  return history.workloads().flatMap((id) => {
    const workload: Json = history.latest(id);
    if (!workload) return [];
    const reads = templateReadsOf(workload).filter((read) => !isExcluded(workload, read));
    return history
      .podsOf(id)
      .filter((pod) => history.latest(pod))
      .flatMap((pod) =>
        reads
          .flatMap((read) => judgeRead(history, id, pod, read) ?? [])
          .map((found) => ({ workload: id, pod, ...found })),
      );
  });
}
