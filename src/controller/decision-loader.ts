import { decideWithEvidence, type Decided } from '../cluster/evidence.ts';
import type { StageTracker } from '../cluster/stage-tracker.ts';
import type { WatchedCluster } from '../cluster/watched-cluster.ts';
import type { CachedWorkload } from '../cluster/workload-cache.ts';
import type { History } from '../core/decide/back-off.ts';
import { decide } from '../core/decide/decide.ts';
import type { Decision, Situation } from '../core/decide/decision.ts';
import type { Children } from '../core/workload/child.ts';
import type { Options } from '../core/policy/options.ts';
import { childrenToRead } from '../core/policy/policy.ts';
import type { RolloutLimiter } from './rollout-limiter.ts';

/** What a leader keeps of a workload from one decision to the next. */
export interface LoaderMemory {
  history?: History;
  earlier?: Children;
  /** Wave's hash as last made, and from what. A workload that waits is decided again and again. */
  wave?: { inputs: string; hash: string };
  /** Snapshots that the last try could not make. */
  unavailable?: ReadonlySet<string>;
}

export interface LoaderParts {
  cluster: WatchedCluster;
  stages: StageTracker;
  limiter: RolloutLimiter;
  options: Options;
  signal: AbortSignal;
  now: () => number;
  uptime: () => number;
}

/** How old a read may be when a write rests on it. A watch that has gone silent cannot say that a child is gone. */
const FRESH = 2000;

/** Gathers what a decision needs, and confirms with live reads before anything that cannot be taken back. */
export class DecisionLoader {
  private readonly parts: LoaderParts;

  constructor(parts: LoaderParts) {
    this.parts = parts;
  }

  async load(key: string, { workload, recordSeenAt }: CachedWorkload, memory: LoaderMemory): Promise<Decided> {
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
      const { history, earlier, wave, unavailable } = memory;
      const evidence = wave ? { waveHash: inputsOf(read.children) === wave.inputs ? wave.hash : undefined } : {};
      const given = {
        workload,
        policy,
        children: read.children,
        options,
        history,
        earlier,
        evidence,
        unavailable,
        missedPods: cluster.missedPodsOf(key),
        isCachedByKubelets: cluster.isCachedByKubelets,
        goneSince: cluster.digests.goneSince,
        now: 0,
      };
      const { decision, situation } = await decideWithEvidence(cluster.liveSource(signal), given, (one) =>
        this.decideInTurn(key, one),
      );
      const { children } = situation;
      const hash = situation.evidence?.waveHash;
      memory.wave = hash && decision.wait ? { inputs: inputsOf(children), hash } : undefined;

      // The webhook may have seen newer children than the cache has, and acting on the cache would go backwards.
      const action = decision.change?.action;
      const disagrees =
        decision.changes.length > 0 ||
        decision.notices.length > 0 ||
        action === 'record' ||
        Boolean(decision.snapshots?.length) ||
        decision.history.drift !== undefined;
      const needed =
        action === 'roll' || action === 'rollback' || action === 'release'
          ? Math.max(recordSeenAt, justNow)
          : disagrees
            ? recordSeenAt
            : -Infinity;
      if (read.readAt >= needed || notBefore >= needed) {
        memory.history = decision.history;
        if (decision.changes.length === 0) memory.earlier = withKnown(children, earlier);
        return { decision, situation };
      }
      notBefore = needed;
    }
  }

  private decideInTurn(key: string, given: Situation): Decision {
    const { stages, limiter, now, uptime } = this.parts;
    // Read here, since loading the evidence may have taken a while.
    const situation = Object.assign(given, { now: now(), uptime: uptime() });
    const staged = stages.peersOf(situation.workload.namespace, situation.policy);
    let decision = decide({ ...situation, peers: { staged, turn: 'go' } });
    if (decision.needs.length > 0) return decision;
    if (decision.change?.action === 'roll') {
      const turn = limiter.ask(key);
      if (turn !== 'go') decision = decide({ ...situation, peers: { staged, turn } });
    } else if (!settlesSoon(decision, situation)) limiter.leave(key, false);
    stages.waitFor(key, decision.wait);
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
