import { isDeepStrictEqual } from 'node:util';
import type { StagedReaders, StagePeer, StageStanding } from '../core/decide/stages.ts';
import type { Phase } from '../core/model/names.ts';
import { parseWorkloadKey } from '../core/model/workload.ts';
import type { Policy } from '../core/policy/policy.ts';
import { Multimap } from '../lib/multimap.ts';
import type { ReaderIndex } from './reader-index.ts';

interface Standing {
  phase: Phase | undefined;
  /** How often the workload or a child of it has changed, and how many of those changes `phase` takes in. */
  touches: number;
  reconciled: number;
  waitsFor: string | undefined;
  details?: StageStanding;
}

/** The latest phase of each workload, and who waits for whom. */
export class StageTracker {
  private readonly standings = new Map<string, Standing>();
  private readonly waiters = new Multimap();
  private readonly waitersByNamespace = new Multimap();
  private readonly index: ReaderIndex;
  private readonly wake: (key: string) => void;

  constructor(index: ReaderIndex, wake: (key: string) => void = () => undefined) {
    this.index = index;
    this.wake = wake;
  }

  touch(key: string): void {
    this.standingOf(key).touches++;
  }

  /** Taken before a reconcile and handed to `report`, to tell whether the workload was touched in between. */
  ticket(key: string): number {
    return this.standingOf(key).touches;
  }

  peersOf(namespace: string, policy: Policy): StagedReaders {
    const stagesOf = (child: string): [number, ReadonlySet<string>][] => {
      const id = policy.references.find(({ label }) => label === child)?.id ?? '';
      return [...this.index.stagedReadersOf(id, namespace)];
    };
    return {
      hasAbove: (child, own) => stagesOf(child).some(([stage]) => stage > own),
      below: (child, own) =>
        stagesOf(child).flatMap(([stage, keys]) =>
          stage < own ? Array.from(keys, (key) => this.peer(key, stage, child)) : [],
        ),
    };
  }

  /** Must follow the look at the peers with no await between, or the peer's report could slip through the gap. */
  waitFor(key: string, peer: string | undefined): void {
    const standing = this.standingOf(key);
    if (standing.waitsFor === peer) return;
    if (standing.waitsFor !== undefined) this.waiters.delete(standing.waitsFor, key);
    if (peer !== undefined) this.waiters.add(peer, key);
    this.waitersByNamespace[peer === undefined ? 'delete' : 'add'](parseWorkloadKey(key).namespace, key);
    standing.waitsFor = peer;
  }

  report(key: string, phase: Phase | undefined, details?: StageStanding, ticket = this.ticket(key)): void {
    const standing = this.standingOf(key);
    const [before, old] = [this.phaseForPeers(key), standing.details];
    Object.assign(standing, { phase, details, reconciled: ticket });
    const after = this.phaseForPeers(key);
    const children = [...(details?.children.values() ?? [])];
    const sameChildren = isDeepStrictEqual(old?.children, details?.children);
    // A failure also halts those who happen to be waiting for some other workload of its stage.
    if (
      after === 'Failed'
        ? before !== after || !sameChildren
        : !sameChildren && children.some((child) => child.phase === 'Failed')
    )
      this.waitersByNamespace.get(parseWorkloadKey(key).namespace).forEach(this.wake);
    else if (
      after === before
        ? after === 'Current' && !isDeepStrictEqual(old, details)
        : after === 'Current' || before === 'Failed' || !sameChildren
    )
      this.waiters.get(key).forEach(this.wake);
  }

  remove(key: string): void {
    this.waitFor(key, undefined);
    this.standings.delete(key);
    this.waiters.get(key).forEach(this.wake);
  }

  counts(): Map<Phase, number> {
    const counts = new Map<Phase, number>();
    for (const { phase } of this.standings.values()) if (phase) counts.set(phase, (counts.get(phase) ?? 0) + 1);
    return counts;
  }

  /** A stage counts only once it has been reconciled against the latest change. One that is left alone blocks. */
  private phaseForPeers(key: string): Phase {
    const { phase: own, details, touches, reconciled } = this.standingOf(key);
    const phase = details?.phase ?? own;
    if (touches !== reconciled && (phase ?? 'Current') === 'Current') return 'Pending';
    return phase ?? 'Blocked';
  }

  private peer(key: string, stage: number, child: string): StagePeer {
    const { details } = this.standingOf(key);
    const { version, keys, phase = this.phaseForPeers(key) } = details?.children.get(child) ?? {};
    return { key, stage, phase, version, keys, provenAt: details?.provenAt ?? Infinity };
  }

  private standingOf(key: string): Standing {
    const standing = this.standings.get(key) ?? { phase: undefined, touches: 0, reconciled: -1, waitsFor: undefined };
    this.standings.set(key, standing);
    return standing;
  }
}
