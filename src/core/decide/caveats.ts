// Current is a claim about pods. Where swell only assumes it, or knows of an exception, the reason says so.
import { listSome, printable } from '../../lib/text.ts';
import type { Notice } from '../workload/names.ts';
import { describeKeys } from '../content/resolved-references.ts';
import type { ChildNotes } from '../state/record.ts';
import { readsNothing } from './adoption.ts';
import { podsWithStamp, type DecisionContext, type PartialDecision } from './context.ts';
import { describeUntold } from './custom-kinds.ts';
import { mayPredate } from './evidence.ts';

function labelsWith({ standing }: DecisionContext, test: (notes: ChildNotes) => unknown): string[] {
  return [...standing].filter(([, { notes }]) => notes && test(notes)).map(([label]) => label);
}

export function immutableNotice(labels: readonly string[]): Notice[] {
  if (labels.length === 0) return [];
  const message = `${printable(listSome(labels))} was immutable and has been replaced. A kubelet keeps the old content while any pod on its node uses that name, and gives it to new pods too. Give the new content a new name, or scale all its readers to zero once`;
  return [{ reason: 'ImmutableReplaced', message }];
}

function describeAssumed(context: DecisionContext, labels: readonly string[]): string {
  const unknown = `all pods are assumed to run on the current configuration: swell has no record of what they read from ${listSome(labels, 3)}`;
  const pods = context.explain ? podsWithStamp(context) : undefined;
  if (!pods?.length) return unknown;
  const children = context.resolved.flatMap(({ reference, child }) =>
    labels.includes(reference.label) && typeof child === 'object' ? child : [],
  );
  const older = pods.filter((pod) => children.some((child) => mayPredate(pod, child))).map(({ name }) => name);
  return older.length > 0
    ? `${unknown}, and ${listSome(older, 3)} may have started before its last write. If that changed the content, run kubectl rollout restart`
    : `${unknown}, though all started after its last write`;
}

export function emptyMountNotices({ resolved, missing }: DecisionContext): Notice[] {
  const names = missing
    ? []
    : resolved.flatMap(({ reference, emptyMounts }) => (emptyMounts ? describeKeys(reference.label, emptyMounts) : []));
  return names.length > 0
    ? [
        {
          reason: 'ChildMissing',
          message: printable(`Missing ${listSome(names)}: the pods have an empty folder at that subPath`),
        },
      ]
    : [];
}

/** Qualifies a decision that would otherwise be plainly Current. */
export function withCaveats(context: DecisionContext, decision: PartialDecision): PartialDecision {
  const { resolved, standing, policy, workload } = context;
  const replaced = labelsWith(context, (notes) => notes.replaced);
  const notices = [...(decision.notices ?? []), ...immutableNotice(replaced), ...emptyMountNotices(context)];
  if (decision.phase !== 'Current') return { ...decision, notices };
  if (replaced.length > 0) {
    const reason = `its pods may still have the old content of ${printable(listSome(replaced))}, which was immutable`;
    return { ...decision, notices, phase: 'Stale', reason };
  }

  const assumed = labelsWith(context, (notes) => notes.assumed);
  const excluded = labelsWith(context, (notes) => notes.differsSince);
  const gone = resolved.filter(
    ({ reference, child }) =>
      typeof child === 'string' && child !== 'unreadable' && standing.get(reference.label)?.state === 'content',
  );
  const parts = [
    assumed.length > 0 ? describeAssumed(context, assumed) : decision.reason,
    workload.progress.isUntold && `that is assumed: ${describeUntold(workload)}`,
    readsNothing(policy) && 'it reads no ConfigMap or Secret',
    excluded.length > 0 && `not counting what is excluded of ${listSome(excluded, 3)}, which has changed`,
    gone.length > 0 &&
      `not counting ${listSome(
        gone.map(({ reference }) => reference.label),
        3,
      )}, which swell no longer sees`,
  ];
  return { ...decision, notices, reason: printable(parts.filter(Boolean).join('; ')) };
}
