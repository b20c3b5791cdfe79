// The same content is the same template, so that going back restarts no pod that already runs on it.
import { wholeSecond } from '../../lib/time.ts';
import { stampFor } from '../policy/resolved-references.ts';
import { stampOf } from '../state/fingerprint.ts';
import { formatMoment } from '../state/moment.ts';
import { contentId, type EarlierStamp } from '../state/record.ts';
import { isUnfinished, readRollout } from '../state/rollout.ts';
import type { Drift } from '../state/waiting.ts';
import { recordFor, type DecisionContext } from './context.ts';

const MAX_EARLIER_STAMPS = 2;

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
  const drift =
    goesBack && last.started !== undefined
      ? { since: { time: wholeSecond(last.started) }, wasAway: true, children }
      : undefined;
  return { stamp: stampFor(resolved, options), isEarlier: false, drift };
}

/** A stamp that no template has had, for pods that have to be replaced although the content is the same. */
export function freshStamp({ workload }: DecisionContext, stamp: string | undefined, drift: Drift | undefined): string {
  const base = stamp ?? workload.owned.stamp ?? '';
  return stampOf(drift ? [base, formatMoment(drift.since) ?? ''] : [base]);
}

/** The record for a template with this stamp, which remembers the stamp that it leaves. */
export function recordForNext(context: DecisionContext, stamp: string | undefined, drift: Drift | undefined): string {
  const { record, standing, next } = context;
  if (!record || stamp === record.stamp) return recordFor(context, stamp, next);
  const left: EarlierStamp = {
    content: contentId(context.carriedBy ? record.children : standing),
    stamp: record.stamp,
    until: drift?.since,
  };
  const content = contentId(next);
  const earlier = [left, ...record.earlier.filter((one) => one.content !== left.content)].filter(
    (one) => one.content !== content,
  );
  return recordFor(context, stamp, next, earlier.slice(0, MAX_EARLIER_STAMPS));
}
