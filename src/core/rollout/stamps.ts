// The same content is the same template, so that going back restarts no pod that already runs on it.
import { wholeSecond } from '../../lib/time.ts';
import type { Comparison } from '../content/compare.ts';
import { contentId, withNotes, type Content } from '../content/entry.ts';
import { stampOf } from '../content/fingerprint.ts';
import { momentId, type Exposure } from '../content/moment.ts';
import { stampFor } from '../content/resolved-references.ts';
import type { Situation } from '../content/situation.ts';
import type { Progress } from '../workload/progress.ts';
import { isUnfinished, startOf, type CurrentRevision, type EarlierRevision, type State } from './state.ts';
import type { Next } from './transitions.ts';

const MAX_EARLIER = 3;

export interface NextStamp {
  stamp?: string;
  /** Set if pods of that template may still be there, and may have started on other content since it was left. */
  exposure?: Exposure;
}

export function earlierWith({ earlier }: State, content: Content): EarlierRevision | undefined {
  const id = earlier.length > 0 ? contentId(content) : undefined;
  return earlier.find((revision) => revision.contentId === id);
}

/** Whether the change takes a child back to where it was before the unfinished rollout. */
export function isRevert({ rollout }: State, { label, is }: Comparison['changes'][number]): boolean {
  return isUnfinished(rollout) && rollout.changes.some((change) => change.label === label && change.from === is);
}

/** The stamp that the template had the last time that it stood for this content, or else the computed one. */
export function stampForNext({ workload, options }: Situation, state: State, wanted: Comparison): NextStamp {
  const children = wanted.changes.map(({ label }) => label);
  const earlier = earlierWith(state, wanted.next);
  if (earlier) {
    const since = children.length > 0 ? earlier.until : undefined;
    return { stamp: earlier.stamp, exposure: since && { since, wasAway: true, children } };
  }
  // Pods of a stamp that has been forgotten may have started on anything.
  const mayBeForgotten = workload.progress.old > 0 && state.earlier.length === MAX_EARLIER;
  // A rollout that the first release began has left no earlier revision.
  const goesBack = wanted.changes.some((change) => isRevert(state, change));
  const since = mayBeForgotten ? 0 : goesBack ? startOf(state.rollout) : undefined;
  const exposure = since === undefined ? undefined : { since: { time: wholeSecond(since) }, wasAway: true, children };
  return { stamp: stampFor(wanted.resolved, options), exposure };
}

/** A stamp that no template has had, for pods that have to be replaced although the content is the same. */
export function freshStamp(base: string | undefined, exposure?: Exposure): string {
  return stampOf(exposure ? [base ?? '', momentId(exposure.since)] : [base ?? '']);
}

/** Going back to an earlier stamp keeps its pods, and with them what was known or doubted of those. */
function withEarlierNotes(content: Content, earlier: EarlierRevision | undefined): Content {
  if (!earlier?.notes?.size) return content;
  return new Map(
    [...content].map(([label, entry]) => {
      const { assumed, unfiltered, differsSince, noticedAt } = earlier.notes?.get(label) ?? {};
      const ofExclusion = entry.notes?.unfiltered && unfiltered && { unfiltered, differsSince, noticedAt };
      return [label, withNotes(entry, { ...(assumed && { assumed }), ...ofExclusion })];
    }),
  );
}

/** Moves on to the next revision, and remembers the current one so that it can come back. */
export function moveOn(state: State, next: CurrentRevision & { content: Content }, { old }: Progress): Next {
  const { stamp, content } = state.current;
  if (!content || next.stamp === stamp) return { current: next, earlier: state.earlier };
  const left: EarlierRevision = {
    contentId: contentId(content),
    stamp,
    until: state.exposure?.since,
    wasWhole: (old === 0 && !isUnfinished(state.rollout)) || undefined,
    notes: new Map(
      [...content].flatMap(([label, { notes }]) =>
        (notes?.assumed ?? notes?.unfiltered) ? [[label, notes] as const] : [],
      ),
    ),
  };
  const nextId = contentId(next.content);
  const all = [left, ...state.earlier.filter((one) => one.contentId !== left.contentId)].filter(
    (one) => one.contentId !== nextId,
  );
  // The last revision that was whole is always kept, since its pods are the ones that still serve.
  const anchor = all.find(({ wasWhole }) => wasWhole);
  const room = MAX_EARLIER - Number(all.indexOf(anchor ?? left) >= MAX_EARLIER);
  const returning = state.earlier.find((one) => one.stamp === next.stamp);
  return {
    current: { ...next, content: withEarlierNotes(next.content, returning) },
    earlier: all.filter((one, index) => index < room || one === anchor),
  };
}
