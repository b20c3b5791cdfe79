import { readWithWaveHash } from '../cluster/live-children.ts';
import type { StageTracker } from '../cluster/stage-tracker.ts';
import type { WatchedCluster } from '../cluster/watched-cluster.ts';
import type { CachedWorkload } from '../cluster/workload-cache.ts';
import type { History } from '../core/decide/back-off.ts';
import { decide, needsWaveHash } from '../core/decide/decide.ts';
import type { Decision, Situation } from '../core/decide/decision.ts';
import type { Children } from '../core/model/child.ts';
import type { Options } from '../core/policy/options.ts';
import { childrenToRead } from '../core/policy/policy.ts';
import type { RolloutLimiter } from './rollout-limiter.ts';

/** What a leader keeps of a workload from one decision to the next. */
export interface LoaderMemory {
  history?: History;
  earlier?: Children;
  /** Wave's hash as last made, and from what. A workload that waits is decided again and again. */
  wave?: { inputs: string; hash: string };
}

export interface LoadedDecision {
  decision: Decision;
  children: Children;
}

export interface LoaderParts {
  cluster: WatchedCluster;
  stages: StageTracker;
  limiter: RolloutLimiter;
  options: Options;
  signal: AbortSignal;
  now: () => number;
}

/** How old a read may be when a write rests on it. A watch that has gone silent cannot say that a child is gone. */
const FRESH = 2000;

/** Gathers what a decision needs, and confirms with live reads before anything that cannot be taken back. */
export class DecisionLoader {
  private readonly parts: LoaderParts;

  constructor(parts: LoaderParts) {
    this.parts = parts;
  }

  async load(key: string, { workload, recordSeenAt }: CachedWorkload, memory: LoaderMemory): Promise<LoadedDecision> {
    const { cluster, options, signal } = this.parts;
    const policy = cluster.policyOf(workload);
    const wanted = childrenToRead(policy);
    const inputsOf = (children: Children): string =>
      JSON.stringify([
        workload.podReferences,
        workload.annotations,
        [...children.values()].map((child) => (typeof child === 'string' ? child : child.version)),
      ]);
    const justNow = performance.now() - FRESH;

    for (let notBefore = -Infinity; ;) {
      const read = await cluster.digests.read(wanted, notBefore, recordSeenAt, signal);
      let { children } = read;
      if (!needsWaveHash(workload, policy)) memory.wave = undefined;
      else if (memory.wave?.inputs !== inputsOf(children)) {
        const checked = await readWithWaveHash(cluster.liveSource(signal), workload, wanted, options);
        ({ children } = checked);
        memory.wave = { inputs: inputsOf(children), hash: checked.waveHash };
      }
      const { history, earlier, wave } = memory;
      const decision = this.decideInTurn(key, {
        workload,
        policy,
        children,
        options,
        now: this.parts.now(),
        history,
        earlier,
        waveHash: wave?.hash,
      });

      // The webhook may have seen newer children than the cache has, and acting on the cache would go backwards.
      const action = decision.change?.action;
      const disagrees = decision.changes.length > 0 || decision.notices.length > 0 || action === 'record';
      const needed =
        action === 'roll' || action === 'release'
          ? Math.max(recordSeenAt, justNow)
          : disagrees
            ? recordSeenAt
            : -Infinity;
      if (read.readAt >= needed || notBefore >= needed) {
        memory.history = decision.history;
        if (decision.changes.length === 0) memory.earlier = withKnown(children, earlier);
        return { decision, children };
      }
      notBefore = needed;
    }
  }

  private decideInTurn(key: string, situation: Situation): Decision {
    const { stages, limiter } = this.parts;
    const staged = stages.peersOf(situation.workload.namespace, situation.policy);
    let decision = decide({ ...situation, peers: { staged, turn: 'go' } });
    if (decision.change?.action === 'roll') {
      const turn = limiter.ask(key);
      if (turn !== 'go') decision = decide({ ...situation, peers: { staged, turn } });
    } else if (!settlesSoon(decision, situation)) limiter.leave(key, false);
    stages.waitFor(key, decision.wait?.peer);
    return decision;
  }
}

/** A child that is gone for now may come back, and then its last digest is what names the keys that differ. */
function withKnown(children: Children, earlier: Children | undefined): Children {
  return new Map(
    [...children].map(([id, child]) => [id, typeof child === 'string' ? (earlier?.get(id) ?? child) : child]),
  );
}

/** A workload that waits for the limiter keeps its place while a further change settles. */
function settlesSoon({ wait }: Decision, { now, options }: Situation): boolean {
  return wait?.cause === 'settle' && (wait.until ?? Infinity) <= now + options.settleMax;
}
