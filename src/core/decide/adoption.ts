// A workload with no record that can be trusted: is there cause to restart its pods?
import { Annotation, type Notice } from '../workload/names.ts';
import type { Policy } from '../policy/policy.ts';
import { stampFor } from '../content/resolved-references.ts';
import { currentKey, NO_KEY } from '../policy/hash-keys.ts';
import { contentId, parseRecord, withNotes } from '../state/record.ts';
import { describeMissing, podsWithStamp, type DecisionContext } from './context.ts';
import { mayPredate } from './evidence.ts';

/** Whether a child was edited after the workload came with its opt-in and its pods started, but before any record. */
function changedSinceOptIn(context: DecisionContext): boolean {
  const since = context.workload.unrecorded?.since ?? Infinity;
  return context.resolved.some(
    ({ child, keys }) =>
      keys &&
      typeof child === 'object' &&
      Number(child.version) > since &&
      child.changedAt > Math.max(child.createdAt, context.workload.createdAt) &&
      podsWithStamp(context)?.some((pod) => mayPredate(pod, child)),
  );
}

/** `proven`: its stamp shows what the pods run on. Nothing if it has to roll. */
export function adoptionOf(context: DecisionContext): 'proven' | 'assumed' | undefined {
  const { workload, policy, options, resolved, next, history, ask } = context;
  const { stamp } = workload.owned;
  if (resolved.every(({ entry }) => entry?.state === 'ignored')) return 'proven';
  const keyings = [...options.hashKeys, NO_KEY].flatMap((key) =>
    [true, false].map((saltSecrets) => ({ hashKeys: [key], saltSecrets })),
  );
  const isComputed = (keying: (typeof keyings)[number]): boolean =>
    [undefined, { listed: true }].some((selection) => stampFor(resolved, keying, selection) === stamp);
  if (stamp !== undefined && keyings.some(isComputed)) return 'proven';

  // If swell has stamped it before, then someone has taken that back, and this is no first adoption.
  const lost = [workload.owned.record, history.known?.record, workload.unrecorded?.formerRecord]
    .map(parseRecord)
    .find((one) => typeof one === 'object');
  const wasStamped = lost?.stamp !== undefined && lost.stamp !== stamp;
  if (wasStamped && lost.earlier.some((one) => one.stamp === stamp && one.content === contentId(next)))
    return 'assumed';
  if (policy.adoptsPods || policy.restartsInPlace)
    return (wasStamped && !policy.restartsInPlace) || changedSinceOptIn(context) ? undefined : 'assumed';
  if (stamp === undefined) return options.adoptExisting && !wasStamped ? 'assumed' : undefined;
  return ask('waveHash') === stamp ? 'proven' : undefined;
}

/** The context once the workload is taken over with a record alone. */
export function adopted(context: DecisionContext, how: 'proven' | 'assumed'): DecisionContext {
  const { workload, options, resolved, next } = context;
  const missing = new Set(resolved.filter((one) => one.missing).map(({ reference }) => reference.label));
  // Running pods had a missing child once, and nothing says with what content.
  const standing = new Map(
    [...next].map(([label, entry]) => [
      label,
      withNotes(entry, { assumed: entry.state !== 'ignored' && (how === 'assumed' || missing.has(label)) }),
    ]),
  );
  const record = {
    stamp: workload.owned.stamp,
    keyId: currentKey(options.hashKeys).id,
    children: standing,
    earlier: [],
  };
  const result = { ...context, standing, record };
  return { ...result, missing: describeMissing(result, result) };
}

export const NOTHING_TO_FOLLOW: Notice = {
  reason: 'NothingToFollow',
  message: `It has opted in, but reads no ConfigMap or Secret, so there is nothing to follow: ${Annotation.optIn} has no effect`,
};

export function readsNothing({ references, patterns }: Policy): boolean {
  return references.length === 0 && Object.keys(patterns).length === 0;
}
