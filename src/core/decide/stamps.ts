// The same content is the same template, so that going back restarts no pod that already runs on it.
import { wholeSecond } from '../../lib/time.ts';
import { stampFor } from '../content/resolved-references.ts';
import { stampOf } from '../content/fingerprint.ts';
import { formatMoment } from '../state/moment.ts';
import { contentId, withNotes, type ConfigRecord, type EarlierStamp } from '../state/record.ts';
import { isUnfinished, readRollout } from '../state/rollout.ts';
import type { Drift } from '../state/waiting.ts';
import { recordFor, type DecisionContext } from './context.ts';

const MAX_EARLIER_STAMPS = 3;

export interface NextStamp {
  stamp?: string;
  /** Set if pods of that template may still be there, and may have started on other content since it was left. */
  drift?: Drift;
}

/** The stamp that the template had the last time that it stood for the next content, or else the computed one. */
export function stampForNext(context: DecisionContext): NextStamp & { isEarlier: boolean } {
  const { record, next, changes, resolved, options, workload } = context;
  const children = changes.map(({ label }) => label);
  const content = contentId(next);
  const earlier = record?.earlier.find((one) => one.content === content);
  if (earlier)
    return {
      stamp: earlier.stamp,
      isEarlier: true,
      drift: earlier.until && children.length > 0 ? { since: earlier.until, wasAway: true, children } : undefined,
    };
  // The first release kept no earlier stamps.
  const last = readRollout(workload.owned);
  const goesBack = isUnfinished(last) && changes.some(({ label, is }) => last.from[label] === is);
  // Pods of a stamp that has been forgotten may have started on anything.
  const mayBeForgotten = workload.progress.old > 0 && record?.earlier.length === MAX_EARLIER_STAMPS;
  const since = mayBeForgotten ? 0 : goesBack ? last.started : undefined;
  const drift = since === undefined ? undefined : { since: { time: wholeSecond(since) }, wasAway: true, children };
  return { stamp: stampFor(resolved, options), isEarlier: false, drift };
}

/** A stamp that no template has had, for pods that have to be replaced although the content is the same. */
export function freshStamp({ workload }: DecisionContext, stamp: string | undefined, drift: Drift | undefined): string {
  const base = stamp ?? workload.owned.stamp ?? '';
  return stampOf(drift ? [base, formatMoment(drift.since) ?? ''] : [base]);
}

/** Going back to an earlier stamp keeps its pods, and with them what was known or doubted of those. */
export function withEarlierNotes(
  children: ConfigRecord['children'],
  earlier: EarlierStamp | undefined,
): ConfigRecord['children'] {
  return new Map(
    [...children].map(([label, entry]) => {
      const { assumed, unfiltered, differsSince, noticedAt } = earlier?.notes?.get(label) ?? {};
      const ofExclusion = entry.notes?.unfiltered && unfiltered && { unfiltered, differsSince, noticedAt };
      return [label, withNotes(entry, { ...(assumed && { assumed }), ...ofExclusion })];
    }),
  );
}

/** The record for a template with this stamp, which remembers the stamp that it leaves. */
export function recordForNext(context: DecisionContext, stamp: string | undefined, drift: Drift | undefined): string {
  const { record, standing, next, changes, workload, carriedBy } = context;
  if (!record) return recordFor(context, stamp, next);
  // An undo of a user's change brings back pods that had this stamp all along.
  if (stamp === record.stamp) return recordFor(context, stamp, carriedBy && changes.length === 0 ? standing : next);
  const left: EarlierStamp = {
    content: contentId(carriedBy ? record.children : standing),
    stamp: record.stamp,
    until: drift?.since,
    wasWhole: (workload.progress.old === 0 && !isUnfinished(readRollout(workload.owned))) || undefined,
    notes: new Map(
      [...standing].flatMap(([label, { notes }]) =>
        (notes?.assumed ?? notes?.unfiltered) ? [[label, notes] as const] : [],
      ),
    ),
  };
  const content = contentId(next);
  const all = [left, ...record.earlier.filter((one) => one.content !== left.content)].filter(
    (one) => one.content !== content,
  );
  const anchor = all.find(({ wasWhole }) => wasWhole);
  const room = MAX_EARLIER_STAMPS - Number(all.indexOf(anchor ?? left) >= MAX_EARLIER_STAMPS);
  const earlier = all.filter((one, index) => index < room || one === anchor);
  return recordFor(
    context,
    stamp,
    withEarlierNotes(
      next,
      record.earlier.find((one) => one.stamp === stamp),
    ),
    earlier,
  );
}
