import { printable } from '../../lib/text.ts';
import type { ChildId, ChildState } from '../workload/child.ts';
import type { Phase } from '../workload/names.ts';
import { parseWorkloadKey, workloadLabel } from '../workload/workload.ts';
import type { Reference } from '../policy/references.ts';
import type { ResolvedReference } from '../content/resolved-references.ts';
import { readRollout } from '../state/rollout.ts';
import { contentBefore } from './compare.ts';
import type { DecisionContext, Inputs } from './context.ts';
import type { Wait } from './decision.ts';

/** What a staged workload tells the later stages. */
export interface StageStanding {
  /** Set if its phase is down to withheld content alone: the phase for its other children. */
  phase?: Phase;
  /** From when its pods count as having baked on what they run. Infinity if it has none. */
  provenAt: number;
  /** `keys` is unset for all, and `phase` is set for a child whose live content is withheld, or has failed. */
  children: ReadonlyMap<ChildId, { version?: string; keys?: readonly string[]; phase?: Phase }>;
}

/** A staged workload of the same namespace, as it stands towards one child. */
export interface StagePeer {
  key: string;
  stage: number;
  phase: Phase;
  provenAt: number;
  /** The version of the child that the phase is for, and the keys that it reads. */
  version?: string;
  keys?: readonly string[];
}

/** The staged workloads that follow the child with this label. */
export interface StagedReaders {
  /** One workload stands for all of its stage that are alike. */
  below: (child: string, stage: number) => readonly StagePeer[];
  hasAbove: (child: string, stage: number) => boolean;
  find: (child: string, key: string) => StagePeer | undefined;
}

export const NO_STAGES: StagedReaders = { below: () => [], hasAbove: () => false, find: () => undefined };

/** Unset for all of them. */
export function keysRead({ triggers }: Reference): string[] | undefined {
  return triggers.every(({ keys }) => keys) ? [...new Set(triggers.flatMap(({ keys }) => keys ?? []))] : undefined;
}

/** The keys of the child that have changed, or failing that, all those that may have. */
function keysAtStake(inputs: Inputs, { reference, child }: ResolvedReference): readonly string[] | undefined {
  const before = contentBefore(inputs, reference);
  const changed = typeof before === 'object' && typeof child === 'object' ? child.keys.differingFrom(before.keys) : [];
  return changed.length > 0 ? changed : keysRead(reference);
}

/** The one rule for stages: a change to this child has to pass these workloads first. */
export function lowerStages(inputs: Inputs, one: ResolvedReference): StagePeer[] {
  const { stage } = inputs.policy;
  const peers = stage === undefined ? [] : (inputs.peers?.staged.below(one.reference.label, stage) ?? []);
  const atStake = peers.some(({ keys }) => keys) ? keysAtStake(inputs, one) : undefined;
  const changed = atStake && new Set(atStake);
  const version = versionOf(one.child);
  return (
    peers
      .filter(({ keys }) => !keys || !changed || keys.some((key) => changed.has(key)))
      // How it stands on other content than this neither passes nor halts it.
      .map((peer) =>
        ['Current', 'Failed'].includes(peer.phase) && peer.version !== version ? { ...peer, phase: 'Pending' } : peer,
      )
  );
}

export function versionOf(child: ChildState): string | undefined {
  return typeof child === 'object' ? child.version : undefined;
}

/** A failure first, then the lowest stage, and in that one that has yet to start, which wakes nobody early. */
export function firstBlocker(peers: readonly StagePeer[]): StagePeer | undefined {
  const precedes = (a: StagePeer, b: StagePeer): boolean =>
    (Number(b.phase === 'Failed') - Number(a.phase === 'Failed') ||
      a.stage - b.stage ||
      Number(b.phase === 'Pending') - Number(a.phase === 'Pending') ||
      (a.key > b.key ? -1 : 1)) < 0;
  return peers.reduce<StagePeer | undefined>(
    (first, peer) => (!first || precedes(peer, first) ? peer : first),
    undefined,
  );
}

function describePeer({ key, stage }: Pick<StagePeer, 'key' | 'stage'>): string {
  return printable(`${workloadLabel(parseWorkloadKey(key))} (stage ${stage})`);
}

export function haltedBy(peer: Pick<StagePeer, 'key' | 'stage'>): Wait {
  return { cause: 'halted', reason: `halted, because ${describePeer(peer)} failed`, peer: peer.key };
}

/** Of each stage in which no pod has baked yet, the workload that will have one first. */
function unproven(peers: readonly StagePeer[], now: number): StagePeer[] {
  const best = new Map<number, StagePeer>();
  for (const peer of peers)
    if (peer.provenAt <= (best.get(peer.stage)?.provenAt ?? Infinity)) best.set(peer.stage, peer);
  return [...best.values()].filter(({ provenAt }) => provenAt > now);
}

export function stageWait(context: DecisionContext, children: readonly string[]): Wait | undefined {
  const { policy, resolved, changes, now } = context;
  if (policy.stage === undefined) return undefined;
  const lower = resolved
    .filter(({ reference }) => children.includes(reference.label))
    .map((one) => lowerStages(context, one));
  const summary = `waiting for the stages below ${policy.stage}`;
  const blocker = firstBlocker(lower.flat().filter(({ phase }) => phase !== 'Current'));
  if (blocker?.phase === 'Failed') return haltedBy(blocker);
  if (blocker)
    return {
      cause: 'stage',
      reason: `waiting for ${describePeer(blocker)}, which is ${blocker.phase}`,
      summary,
      peer: blocker.key,
    };

  // Replacing pods with the content that the template has already needs no proof.
  const untried = firstBlocker(changes.length > 0 ? lower.flatMap((peers) => unproven(peers, now)) : []);
  if (!untried) return undefined;
  return untried.provenAt === Infinity
    ? {
        cause: 'stage',
        reason: `waiting for ${describePeer(untried)}, which has no pods to try the change`,
        peer: untried.key,
        needsPerson: true,
      }
    : {
        cause: 'stage',
        reason: `waiting for ${describePeer(untried)} to bake`,
        summary,
        peer: untried.key,
        until: untried.provenAt,
      };
}

export function standingOf(
  { workload, policy, live, waiting, withheld, now }: DecisionContext,
  phase: Phase | undefined,
  hasFailed = false,
): StageStanding {
  const { progress, statusChangedAt, createdAt } = workload;
  // With no rollout that baked, as when it has just been created, a status that stands still shows the same.
  const bakedAt = (statusChangedAt ?? createdAt) + policy.bake;
  const steadyAt = policy.bake === 0 || bakedAt <= now ? 0 : bakedAt;
  const children = live.resolved.map(({ reference, child }) => {
    const { label } = reference;
    const hasFailedOnIt = waiting.rejected?.has(label)
      ? withheld.has(label)
      : hasFailed && !live.changes.some((change) => change.label === label);
    const own = hasFailedOnIt ? 'Failed' : withheld.has(label) ? 'Pending' : undefined;
    return [reference.id, { version: versionOf(child), keys: keysRead(reference), phase: own }] as const;
  });
  return {
    phase,
    provenAt: readRollout(workload.owned)?.baked ? 0 : progress.desired > 0 ? steadyAt : Infinity,
    children: new Map(children),
  };
}
