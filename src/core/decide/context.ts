import type { ResolvedReference } from '../policy/resolved-references.ts';
import { currentKey } from '../state/hash-keys.ts';
import { writeRecord, type ConfigRecord } from '../state/record.ts';
import type { Comparison } from './compare.ts';
import type { Decision, Situation } from './decision.ts';

/** A situation with its children read and compared. */
export interface DecisionContext extends Situation, Comparison {
  record: ConfigRecord | undefined;
  resolved: ResolvedReference[];
  missing: string;
}

/** The part of a decision that differs from branch to branch. */
export type PartialDecision = Pick<Decision, 'phase' | 'reason'> & Partial<Decision>;

export function blocked(missing: string): PartialDecision {
  return {
    phase: 'Blocked',
    reason: `missing ${missing}`,
    notices: [
      { reason: 'ChildMissing', message: `Missing ${missing}: new pods cannot start, so swell will not restart any` },
    ],
  };
}

export function recordFor(
  { options }: DecisionContext,
  stamp: string | undefined,
  children: ConfigRecord['children'],
): string {
  return writeRecord({ stamp, keyId: currentKey(options.hashKeys).id, children });
}
