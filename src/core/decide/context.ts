import { listSome, printable } from '../../lib/text.ts';
import type { ChildState } from '../workload/child.ts';
import type { Phase } from '../workload/names.ts';
import type { OwnedFields } from '../workload/owned-fields.ts';
import type { Pod } from '../workload/pod.ts';
import { hasPods } from '../workload/progress.ts';
import { describeKeys, type ResolvedReference } from '../content/resolved-references.ts';
import { currentKey } from '../policy/hash-keys.ts';
import type { Pins } from '../content/pins.ts';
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
  /** The pins of the template, or of the revision that is being brought back. */
  pins: Pins;
  /** By label, what those stand for. A snapshot that is gone is left out. */
  frozen: ReadonlyMap<string, ChildState>;
  ask: Ask;
}

export interface DecisionContext extends Inputs, Comparison {
  /** Names what keeps new pods from working. It is empty if nothing does. */
  missing: string;
  /** The comparison with the live content, whatever is withheld. */
  live: Comparison & Pick<Inputs, 'resolved'>;
  /** The labels of the pinned children whose live content is withheld. Everywhere else, their snapshots stand in. */
  withheld: ReadonlySet<string>;
  /** `swell approve` has let the live content through. */
  approved: boolean;
}

/** The part of a decision that differs from branch to branch. */
export type PartialDecision = Pick<Decision, 'phase' | 'reason'> &
  Partial<Decision> & {
    /** Set if the phase is down to withheld content alone: what it would otherwise be. */
    phaseButForWithheld?: Phase;
    /** Its rollout has failed, though its phase is that of a later change. */
    hasFailed?: boolean;
  };

/** A `subPath` that never had its key blocks nothing: the pods run without it already. */
export function describeMissing({ resolved, record }: Inputs, { changes }: Comparison): string {
  const names = resolved.flatMap(({ reference: { label }, missing, emptyMounts }) => {
    const lacked = record?.children.get(label)?.notes?.lacks;
    const isNews =
      emptyMounts?.some((key) => !lacked?.includes(key)) &&
      changes.some(({ how, label: other }) => other === label && how !== 'added');
    const keys = missing?.keys ?? (isNews ? emptyMounts : undefined);
    return keys ? describeKeys(label, keys) : [];
  });
  return printable(listSome(names));
}

export function blocked({ missing, resolved, frozen }: DecisionContext): PartialDecision {
  const lacking = resolved.filter((one) => one.missing ?? one.emptyMounts);
  const effect = lacking.every(({ reference }) => frozen.has(reference.label))
    ? 'get its snapshot'
    : resolved.some((one) => one.missing)
      ? 'cannot start'
      : 'would get an empty folder at that subPath';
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
  { options, record, policy }: Inputs,
  stamp: string | undefined,
  children: ConfigRecord['children'],
  earlier = record?.earlier ?? [],
): string {
  return writeRecord({ stamp, keyId: currentKey(options.hashKeys).id, children, earlier, inherited: policy.inherited });
}

/** The pods that have the template's stamp and pins, or these. */
export function podsWithStamp(
  { ask, workload }: Inputs,
  { stamp, pins }: Pick<OwnedFields, 'stamp' | 'pins'> = workload.owned,
): Pod[] | undefined {
  if (!hasPods(workload.progress) && workload.progress.state !== 'unobserved') return [];
  return ask('pods')?.filter((pod) => pod.stamp === stamp && pod.pins === pins);
}
