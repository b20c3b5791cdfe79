// One look at a workload whose pods stay as they are unless swell restarts them. Read it from the top.
import { resolveReferences } from '../content/resolved-references.ts';
import { compare } from '../content/compare.ts';
import type { Situation } from '../content/situation.ts';
import { snapshotsToMake, withPinnedEntries } from '../content/snapshots.ts';
import { adopt } from './adoption.ts';
import { depart } from './depart.ts';
import { isStampedAlready, signatureOf, whatIsDue } from './due.ts';
import { currentExposure } from './exposure.ts';
import type { Departure } from './gates/gate.ts';
import { firstWait } from './gates/index.ts';
import { judge } from './judge.ts';
import type { Leader } from './leader.ts';
import { noteDue, recalledExposure } from './memory.ts';
import type { Outcome } from './outcome.ts';
import { reportRollout } from './report.ts';
import { planRollback, withdrawIfUnhelpful } from './rollback.ts';
import { standingOf } from './stages.ts';
import { failureOf, isUnfinished, type State } from './state.ts';
import { stay } from './stay.ts';
import { hasPodsToJudge } from './trial.ts';
import { noteMissedUndo, reviewVerdicts, withheldBy } from './verdicts.ts';
import { want } from './wanted.ts';

export function reconcile(situation: Situation, stored: State, leader: Leader): Outcome {
  const { workload, policy, options, children } = situation;
  const { pins } = stored.current;
  const { staged, uptime } = leader;

  // 1. What differs between the live content and what the template stands for?
  const resolved = resolveReferences(workload.namespace, policy.references, children, options);
  const content = stored.current.content && withPinnedEntries(situation, pins, resolved, stored.current.content);
  const basis = { content, pins, forNewPods: false };
  const live = compare(situation, resolved, basis);

  // 2. Judge the running rollout. Nothing that is due can stand in the way of that.
  const judged = judge(situation, stored, live, staged);
  let state = noteMissedUndo(situation, judged.state, live, basis);
  state = { ...state, verdicts: reviewVerdicts(situation, state, live, basis, staged) };
  const withdrawal = withdrawIfUnhelpful(situation, state, live);
  state = withdrawal.state;
  const events = [...judged.events, ...withdrawal.events];

  // 3. Work out what the template should have. With no record, the pods may be taken over as they are.
  let wanted = want(situation, live, basis, state.stable, withheldBy(situation, state, live, basis));
  const adopted = content ? undefined : adopt(situation, wanted, leader);
  wanted =
    adopted ?? (isStampedAlready(situation, state, wanted) ? { ...wanted, kept: wanted.next, changes: [] } : wanted);
  state = {
    ...state,
    current: { ...state.current, content: (content ?? adopted) && wanted.kept },
    exposure: currentExposure(situation, pins, live, recalledExposure(leader.memory, state)),
  };
  const due = whatIsDue(situation, state, wanted);

  // 4. Pass the gates.
  const memory = due && noteDue(leader.memory, signatureOf(due, wanted), policy.settle, options, uptime);
  const departure: Departure | undefined = due &&
    memory && { situation, state, live, wanted, due, leader: { ...leader, memory } };
  const wait = departure && firstWait(departure);

  // 5. Begin. A fix that can go out at once is better than going back first.
  const own = reportRollout(situation, state, judged.finding);
  const rollback = departure && !wait ? undefined : planRollback(situation, state, wanted);
  // The failure is written down first, so that it is announced even if the rollback's own write is refused.
  const goesBack = typeof rollback === 'object' && failureOf(stored.rollout)?.blame === 'content';
  let outcome: Outcome;
  if (departure && !wait) outcome = depart(departure);
  else if (goesBack && leader.refused.rollback === undefined) {
    const refusal = stored.wait?.cause === 'write' ? `, and ${stored.wait.reason ?? ''}` : '';
    outcome = {
      state: { ...rollback.state, exposure: undefined, wait: undefined },
      action: 'rollback',
      effects: { events: rollback.events },
      // It is Failed until the write has gone through, and the later stages have to see that.
      report: { phase: 'Failed', reason: `${own.reason}; it is being rolled back${refusal}`, notices: [] },
      live,
      memory: memory ?? leader.memory,
    };
  } else {
    const waiting = departure && wait && { departure, wait };
    const wasNoted = stored.exposure !== undefined;
    outcome = stay({ situation, state, live, wanted, leader, own, waiting, rollback, wasNoted });
  }

  const { effects } = outcome;
  effects.events = [...events, ...effects.events];
  effects.snapshots = snapshotsToMake(situation, outcome.state.current.pins, live.resolved);
  effects.watchesPods = hasPodsToJudge(situation) && isUnfinished(outcome.state.rollout);
  effects.recheckAt = Math.min(effects.recheckAt ?? Infinity, judged.finding.until ?? Infinity);
  if (policy.stage !== undefined)
    outcome.standing = standingOf(situation, state, live, wanted, own.phase, Boolean(due));
  return outcome;
}
