import { Annotation, type Notice } from '../workload/names.ts';
import { fits, sameOwnedFields, withoutAnnotations } from '../workload/owned-fields.ts';
import type { Workload } from '../workload/workload.ts';
import { resolveReferences, unavailableNotices } from '../content/resolved-references.ts';
import { parsePins } from '../content/pins.ts';
import { contentId } from '../state/record.ts';
import { readWaiting } from '../state/waiting.ts';
import { NOTHING_TO_FOLLOW, readsNothing } from './adoption.ts';
import { compare, type Comparison } from './compare.ts';
import { describeMissing, type DecisionContext, type Inputs, type PartialDecision } from './context.ts';
import type { Change, Decision, Situation } from './decision.ts';
import type { Evidence } from './evidence.ts';
import { isHeld, released, shouldHold } from './hold.ts';
import { hold, release, stampWithTemplateChange } from './new-pods.ts';
import { trustedRecord, withOtherWriters } from './other-writers.ts';
import { frozenContent, recordByPins, snapshotsToMake, standIn } from './pinning.ts';
import { decideForRunningPods } from './running-pods.ts';
import { standingOf } from './stages.ts';
import { reviewWithheld } from './withhold.ts';

/** The one decision: the webhook, the reconciler and the CLI all come here. */
export function decide(situation: Situation): Decision {
  const { workload, policy, children, options, evidence = {} } = situation;
  const needs = new Set<keyof Evidence>();
  const conclude = (
    { phaseButForWithheld, hasFailed, ...outcome }: PartialDecision,
    context?: DecisionContext,
  ): Decision => ({
    resolved: context?.live.resolved ?? [],
    changes: context?.live.changes ?? [],
    snapshots: context && snapshotsToMake(context, (outcome.change?.owned ?? workload.owned).pins),
    standing: context && policy.stage !== undefined ? standingOf(context, phaseButForWithheld, hasFailed) : undefined,
    waiting: context && { ...context.waiting, content: contentId(context.live.next) },
    history: {},
    ...outcome,
    needs: [...needs],
    notices: [
      ...(outcome.notices ?? []),
      ...policy.problems.map((message): Notice => ({ reason: 'InvalidAnnotation', message })),
      ...(context && policy.needsStamp && readsNothing(policy) ? [NOTHING_TO_FOLLOW] : []),
      ...unavailableNotices(workload.namespace, context?.resolved ?? [], options),
    ],
    change: outcome.change && !sameOwnedFields(outcome.change.owned, workload.owned) ? outcome.change : undefined,
  });

  const record = trustedRecord(situation);
  if (record === 'newer') return conclude(leaveAlone(`its ${Annotation.record} comes from a newer release of swell`));
  // Pins that nobody kept up would freeze its configuration, so taking them off comes first.
  if (!policy.optedIn && workload.owned.pins === undefined)
    return conclude({ reason: policy.whyNot ?? 'it has not opted in', change: forget(workload) });
  if (policy.pastLimit !== undefined) return conclude(leaveAlone(policy.pastLimit, workload));

  const pins = parsePins((situation.undo ?? workload.owned).pins);
  const inputs: Inputs = {
    ...situation,
    uptime: situation.uptime ?? situation.now,
    history: situation.history ?? {},
    record,
    waiting: readWaiting(workload.owned),
    resolved: resolveReferences(workload.namespace, policy.references, children, options),
    pins,
    frozen: frozenContent(situation, pins),
    ask: (name) => {
      if (evidence[name] === undefined) needs.add(name);
      return evidence[name] ?? undefined;
    },
  };
  const context = examine({ ...inputs, record: recordByPins(inputs) });
  const outcome = decideForPods(context);
  if (outcome.change && !fits(outcome.change.owned, workload.room)) {
    return conclude(leaveAlone('its record would not fit in the 256 KiB that annotations may take', workload));
  }
  return withOtherWriters(inputs, conclude(outcome, context), outcome.change?.owned);
}

/** Compares the record with the live content, and then again with a snapshot in place of all that is withheld. */
function examine(given: Inputs): DecisionContext {
  const { workload, policy, options, frozen } = given;
  const live = { resolved: given.resolved, ...compare(given) };
  const reviewed = reviewWithheld({ ...given, ...live });
  let [inputs, comparison]: [Inputs, Comparison] = [given, live];
  if (reviewed.withheld.size > 0) {
    const children = new Map(given.children);
    for (const one of given.resolved.filter(({ reference }) => reviewed.withheld.has(reference.label)))
      children.set(one.reference.id, standIn(one, frozen.get(one.reference.label) ?? 'unreadable', options));
    inputs = { ...given, resolved: resolveReferences(workload.namespace, policy.references, children, options) };
    comparison = compare(inputs);
  }
  // The spreads come last: on Node 20, adding a key to a copy is slow.
  return { live, missing: describeMissing(inputs, comparison), ...inputs, ...comparison, ...reviewed };
}

function decideForPods(context: DecisionContext): PartialDecision {
  const { workload, policy, resolved, carriedBy } = context;
  const wasHeld = isHeld(workload.owned);
  if ((wasHeld || carriedBy === 'create') && shouldHold(workload, policy, resolved)) return hold(context);
  return wasHeld || carriedBy ? stampWithTemplateChange(context) : decideForRunningPods(context);
}

function leaveAlone(why: string, workload?: Workload): PartialDecision {
  const reason = `left alone, because ${why}`;
  return {
    reason,
    wait: { cause: 'limit', reason },
    notices: [{ reason: 'LeftAlone', message: `swell leaves this workload alone, because ${why}` }],
    // Nobody else would ever release it.
    change: workload && isHeld(workload.owned) ? release(workload, released(workload.owned)) : undefined,
  };
}

/** Takes off all of swell's fields but the stamp, whose removal would restart the pods. */
export function forget(workload: Workload): Change {
  const owned = withoutAnnotations(released(workload.owned));
  return isHeld(workload.owned) ? release(workload, owned) : { action: 'forget', owned, events: [] };
}
