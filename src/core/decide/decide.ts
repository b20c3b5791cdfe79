import { Annotation, type Notice } from '../model/names.ts';
import { sameOwnedFields, type OwnedFields } from '../model/owned-fields.ts';
import type { Workload } from '../model/workload.ts';
import { MAX_CHILDREN, type Policy } from '../policy/policy.ts';
import { describeMissing, resolveReferences, unavailableNotices } from '../policy/resolved-references.ts';
import { readRecord } from '../state/record.ts';
import { compare } from './compare.ts';
import type { DecisionContext, PartialDecision } from './context.ts';
import type { Change, Decision, Situation } from './decision.ts';
import { isHeld, released, shouldHold } from './hold.ts';
import { hold, release, stampWithTemplateChange } from './new-pods.ts';
import { decideForRunningPods } from './running-pods.ts';

/** The one decision: the webhook, the reconciler and the CLI all come here. */
export function decide(situation: Situation): Decision {
  const { workload, policy, children, options } = situation;
  const problems = policy.problems.map((message): Notice => ({ reason: 'InvalidAnnotation', message }));
  const conclude = (outcome: PartialDecision, context?: DecisionContext): Decision => ({
    resolved: context?.resolved ?? [],
    changes: context?.changes ?? [],
    history: { ...situation.history, due: undefined },
    ...outcome,
    notices: [
      ...(outcome.notices ?? []),
      ...problems,
      ...unavailableNotices(workload.namespace, context?.resolved ?? [], options),
    ],
    change: outcome.change && !sameOwnedFields(outcome.change.owned, workload.owned) ? outcome.change : undefined,
  });

  const record = readRecord(workload.owned);
  if (record === 'newer') return conclude(leaveAlone(`its ${Annotation.record} comes from a newer release of swell`));
  if (!policy.optedIn) return conclude({ reason: 'it has not opted in', change: forget(workload) });
  if (policy.references.length > MAX_CHILDREN) {
    return conclude(
      leaveAlone(`it has ${policy.references.length} children, over the limit of ${MAX_CHILDREN}`, workload),
    );
  }

  const resolved = resolveReferences(workload.namespace, policy.references, children, options);
  const comparison = compare(record, resolved, situation);
  const context: DecisionContext = {
    ...situation,
    ...comparison,
    record,
    resolved,
    missing: describeMissing(resolved),
  };
  const outcome = decideForPods(context);
  if (outcome.change && !fits(outcome.change.owned, workload)) {
    return conclude(leaveAlone('its record would not fit in the 256 KiB that annotations may take', workload));
  }
  return conclude(outcome, context);
}

/** Whether `decide` would use Wave's hash. It takes the children's values, so it is made only then. */
export function needsWaveHash({ owned }: Workload, policy: Policy): boolean {
  return policy.needsStamp && owned.stamp !== undefined && !isHeld(owned) && readRecord(owned) === undefined;
}

function decideForPods(context: DecisionContext): PartialDecision {
  const { workload, policy, resolved, carriedBy } = context;
  const wasHeld = isHeld(workload.owned);
  if ((wasHeld || carriedBy === 'create') && shouldHold(workload, policy, resolved)) return hold(context);
  return wasHeld || carriedBy ? stampWithTemplateChange(context) : decideForRunningPods(context);
}

function leaveAlone(why: string, workload?: Workload): PartialDecision {
  return {
    reason: `left alone, because ${why}`,
    notices: [{ reason: 'LeftAlone', message: `swell leaves this workload alone, because ${why}` }],
    // Nobody else would ever release it.
    change: workload && isHeld(workload.owned) ? release(workload, released(workload.owned)) : undefined,
  };
}

/** Takes off all of swell's fields but the stamp, whose removal would restart the pods. */
export function forget(workload: Workload): Change {
  const owned = { ...released(workload.owned), record: undefined, rollout: undefined };
  return isHeld(workload.owned) ? release(workload, owned) : { action: 'forget', owned, events: [] };
}

function fits({ record = '', rollout = '', savedScheduler = '' }: OwnedFields, { room }: Workload): boolean {
  // The annotations' names, and what following a rollout adds to its state.
  const overhead = 300;
  return Buffer.byteLength(record + rollout + savedScheduler) + overhead <= room;
}
