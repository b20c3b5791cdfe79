import type { Comparison } from './compare.ts';
import type { Decision, Situation } from './decision.ts';
import { currentKey } from './hash-keys.ts';
import type { Reading } from './readings.ts';
import { writeRecord, type ConfigRecord } from './record.ts';

/** A situation with its children read and compared. */
export interface Assessed extends Situation, Comparison {
  record: ConfigRecord | undefined;
  readings: Reading[];
  missing: string;
}

/** The part of a decision that differs from branch to branch. */
export type Verdict = Pick<Decision, 'phase' | 'reason'> & Partial<Decision>;

export function blocked(missing: string): Verdict {
  return {
    phase: 'Blocked',
    reason: `missing ${missing}`,
    notices: [
      { reason: 'ChildMissing', message: `Missing ${missing}: new pods cannot start, so swell will not restart any` },
    ],
  };
}

export function recordFor(
  { options }: Assessed,
  stamp: string | undefined,
  children: ConfigRecord['children'],
): string {
  return writeRecord({ stamp, keyId: currentKey(options.hashKeys).id, children });
}
