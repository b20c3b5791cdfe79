import { listSome, printable } from '../../lib/text.ts';
import type { Pod } from '../model/pod.ts';
import { describeKeys, type ResolvedReference } from '../policy/resolved-references.ts';
import { currentKey } from '../state/hash-keys.ts';
import { writeRecord, type ConfigRecord } from '../state/record.ts';
import type { Waiting } from '../state/waiting.ts';
import type { History } from './back-off.ts';
import type { Comparison } from './compare.ts';
import type { Decision, Situation } from './decision.ts';
import type { Ask } from './evidence.ts';

/** A situation with what is stored parsed, and its children read. */
export interface Inputs extends Situation {
  uptime: number;
  history: History;
  record: ConfigRecord | undefined;
  waiting: Waiting;
  resolved: ResolvedReference[];
  ask: Ask;
}

export interface DecisionContext extends Inputs, Comparison {
  /** Names what keeps new pods from working. It is empty if nothing does. */
  missing: string;
}

/** The part of a decision that differs from branch to branch. */
export type PartialDecision = Pick<Decision, 'phase' | 'reason'> & Partial<Decision>;

/** A `subPath` that never had its key does not block the changes of other children: the pods run without it already. */
export function describeMissing({ resolved, record }: Inputs, { changes }: Comparison): string {
  const names = resolved.flatMap(({ reference: { label }, missing, emptyMounts }) => {
    const isNews = emptyMounts && (!record || changes.some((change) => change.label === label));
    const keys = missing?.keys ?? (isNews ? emptyMounts : undefined);
    return keys ? describeKeys(label, keys) : [];
  });
  return printable(listSome(names));
}

export function blocked({ missing, resolved }: DecisionContext): PartialDecision {
  const effect = resolved.some((one) => one.missing) ? 'cannot start' : 'would get an empty folder at that subPath';
  const reason = `missing ${missing}`;
  return {
    phase: 'Blocked',
    reason,
    wait: { cause: 'child', reason },
    notices: [
      { reason: 'ChildMissing', message: `Missing ${missing}: new pods ${effect}, so swell will not restart any` },
    ],
  };
}

export function recordFor(
  { options, record }: Inputs,
  stamp: string | undefined,
  children: ConfigRecord['children'],
  earlier = record?.earlier ?? [],
): string {
  return writeRecord({ stamp, keyId: currentKey(options.hashKeys).id, children, earlier });
}

/** The pods that have the template's stamp, or this one. */
export function podsWithStamp(
  { ask, workload }: Inputs,
  { stamp }: { stamp?: string } = workload.owned,
): Pod[] | undefined {
  const { desired, updated, old } = workload.progress;
  if (desired + updated + old === 0 && workload.progress.state !== 'unobserved') return [];
  return ask('pods')?.filter((pod) => pod.stamp === stamp);
}
