import type { Phase } from '../model/names.ts';
import { parseWorkloadKey, workloadLabel } from '../model/workload.ts';
import type { Wait } from './decision.ts';

/** A staged workload of the same namespace. */
export interface StagePeer {
  key: string;
  stage: number;
  phase: Phase;
}

/** Gives the staged workloads that follow the child with this label. */
export type StagedReaders = (child: string) => StagePeer[];

/** The one rule for stages: a change to these children has to pass these workloads first. */
export function lowerStages(
  stage: number | undefined,
  children: readonly string[],
  staged: StagedReaders,
): StagePeer[] {
  return stage === undefined ? [] : children.flatMap((child) => staged(child)).filter((peer) => peer.stage < stage);
}

/** A failure first, then the lowest stage, then the last by name, which tends to finish last and so wakes nobody early. */
function precedes(a: StagePeer, b: StagePeer): boolean {
  return (
    (Number(b.phase === 'Failed') - Number(a.phase === 'Failed') || a.stage - b.stage || (a.key > b.key ? -1 : 1)) < 0
  );
}

export function stageWait(
  stage: number | undefined,
  children: readonly string[],
  staged: StagedReaders,
): Wait | undefined {
  const unfinished = lowerStages(stage, children, staged).filter(({ phase }) => phase !== 'Current');
  if (unfinished.length === 0) return undefined;
  const blocker = unfinished.reduce((first, peer) => (precedes(peer, first) ? peer : first));
  const who = `${workloadLabel(parseWorkloadKey(blocker.key))} (stage ${blocker.stage})`;
  return blocker.phase === 'Failed'
    ? { cause: 'halted', reason: `halted, because ${who} failed`, peer: blocker.key }
    : {
        cause: 'stage',
        reason: `waiting for ${who}, which is ${blocker.phase}`,
        summary: `waiting for the stages below ${stage ?? 0}`,
        peer: blocker.key,
      };
}
