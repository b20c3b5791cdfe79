// A container that starts while other content is live gets that content, and keeps it if the edit is reverted.
import { listSome, printable } from '../../lib/text.ts';
import { wholeSecond } from '../../lib/time.ts';
import type { OwnedFields } from '../workload/owned-fields.ts';
import type { Pod } from '../workload/pod.ts';
import { earliest } from '../state/moment.ts';
import { parsePins } from '../content/pins.ts';
import type { Drift } from '../state/waiting.ts';
import type { History } from './back-off.ts';
import { podsWithStamp, type DecisionContext } from './context.ts';
import { lastChange, startedDuring } from './evidence.ts';
import { isPinned } from './pinning.ts';

const MAX_NAMED_CHILDREN = 10;

export function endOfDrift({ live: { resolved }, now }: DecisionContext, { since, children }: Drift): number {
  const times = resolved
    .filter(({ reference }) => children.includes(reference.label))
    .map(({ child }) => lastChange(child, now).time);
  const last = Math.max(...times);
  // Removing a key may not move the child's time.
  return last >= since.time ? last : wholeSecond(now);
}

export function remembering(history: History, drift: Drift | undefined, { stamp }: OwnedFields): History {
  return { ...history, drift: drift && { ...drift, ofStamp: stamp } };
}

/** The time in which live content has differed from the template's, as far as swell has seen. */
export function currentDrift(context: DecisionContext): Drift | undefined {
  const { revertedUnseen, waiting, history, workload } = context;
  const remembered = history.drift?.ofStamp === workload.owned.stamp ? history.drift : undefined;
  const known = remembered ?? waiting.drift;
  const live = context.live.changes.flatMap(({ label, liveSince, containers }) =>
    liveSince && (!isPinned(context, label) || context.missedPods?.length) ? { label, liveSince, containers } : [],
  );
  const since = earliest([
    ...(known ? [known.since] : []),
    ...live.map(({ liveSince }) => liveSince),
    ...[...revertedUnseen.values()].map((time) => ({ time })),
  ]);
  if (!since) return undefined;
  const labels = new Set([...(known?.children ?? []), ...live.map(({ label }) => label), ...revertedUnseen.keys()]);
  const readers = [...(known ? [known] : []), ...live].map(({ containers }) => containers);
  const containers =
    revertedUnseen.size === 0 && readers.every(Boolean)
      ? [...new Set(readers.flatMap((names) => names ?? []))].sort()
      : undefined;
  const drift = { since, children: [...labels].slice(0, MAX_NAMED_CHILDREN), containers };
  if (live.length > 0) return drift;
  return {
    ...drift,
    wasAway: known?.wasAway,
    until: (revertedUnseen.size === 0 ? known?.until : undefined) ?? endOfDrift(context, drift),
  };
}

/** The names of the pods with this stamp that started during the drift. */
export function driftedPods(
  context: DecisionContext,
  drift: Drift,
  template?: Pick<OwnedFields, 'stamp' | 'pins'>,
): string[] {
  const isExempt = ({ pinned, pins }: Pod): boolean =>
    pinned && drift.children.every((label) => isPinned({ pins: parsePins(pins) }, label));
  return (podsWithStamp(context, template) ?? [])
    .filter((pod) => !pod.held && !isExempt(pod) && startedDuring(pod, drift))
    .map(({ name }) => name)
    .sort();
}

export function describeDrift({ children }: Drift): string {
  return `pods started while ${printable(listSome(children))} had content that has since been reverted`;
}
