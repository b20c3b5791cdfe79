import { isDeepStrictEqual } from 'node:util';
import type { Wait } from '../core/rollout/wait.ts';
import type { StagedReaders, StagePeer, StageStanding } from '../core/rollout/stages.ts';
import type { ChildId } from '../core/workload/child.ts';
import type { Phase } from '../core/workload/names.ts';
import { namespaceOfKey } from '../core/workload/workload.ts';
import type { Policy } from '../core/policy/policy.ts';
import { Multimap } from '../lib/multimap.ts';
import type { ReaderIndex } from './reader-index.ts';

interface Standing {
  phase?: Phase;
  details?: StageStanding;
  /** How often the workload or a child of it has changed, and how many of those changes `phase` takes in. */
  touches: number;
  reconciled: number;
  waitsFor?: string;
  /** For each child that it follows, the group that it is in. */
  groups?: Map<ChildId, Group>;
}

/** The readers of one child that stand alike, so that a wait costs the same however many there are. */
interface Group {
  scope: string;
  signature: string;
  peer: Omit<StagePeer, 'key'>;
  members: Set<string>;
  /** The latest to join, which tends to finish last. */
  latest?: string;
}

function idOf(policy: Policy, label: string): ChildId {
  return policy.references.find((reference) => reference.label === label)?.id ?? '';
}

/** The stages as the index alone shows them. Only the leader knows how they stand, so here none has passed. */
export function stagesByIndex(index: ReaderIndex, namespace: string, policy: Policy): StagedReaders {
  const stagesOf = (child: string): number[] => [...index.stagedReadersOf(idOf(policy, child), namespace).keys()];
  return {
    hasAbove: (child, own) => stagesOf(child).some((stage) => stage > own),
    below: (child, own) =>
      stagesOf(child)
        .filter((stage) => stage < own)
        .map((stage) => ({ key: '', stage, phase: 'Pending', provenAt: Infinity })),
    find: () => undefined,
  };
}

/** The latest phase of each workload, and who waits for whom. */
export class StageTracker {
  private readonly standings = new Map<string, Standing>();
  /** By namespace and child, and then by signature. */
  private readonly groups = new Map<string, Map<string, Group>>();
  private readonly waiters = new Multimap();
  /** By namespace, those that wait and are not halted yet. */
  private readonly unhalted = new Multimap();
  private readonly index: ReaderIndex;
  private readonly wake: (key: string) => void;

  constructor(index: ReaderIndex, wake: (key: string) => void = () => undefined) {
    this.index = index;
    this.wake = wake;
  }

  touch(key: string): void {
    this.standingOf(key).touches++;
    this.regroup(key);
  }

  /** Taken before a reconcile and handed to `report`, to tell whether the workload was touched in between. */
  ticket(key: string): number {
    return this.standingOf(key).touches;
  }

  peersOf(namespace: string, policy: Policy): StagedReaders {
    return {
      ...stagesByIndex(this.index, namespace, policy),
      below: (child, own) =>
        [...(this.groups.get(`${namespace} ${idOf(policy, child)}`)?.values() ?? [])]
          .filter(({ peer }) => peer.stage < own)
          .map((group) => ({ ...group.peer, key: (group.latest ??= [...group.members].at(-1) ?? '') })),
      find: (child, key) => {
        const group = this.standings.get(key)?.groups?.get(idOf(policy, child));
        return group && { ...group.peer, key };
      },
    };
  }

  /** Must follow the look at the peers with no await between, or the peer's report could slip through the gap. */
  waitFor(key: string, wait: Wait | undefined): void {
    const standing = this.standingOf(key);
    if (standing.waitsFor !== undefined) this.waiters.delete(standing.waitsFor, key);
    standing.waitsFor = wait?.peer;
    if (standing.waitsFor !== undefined) this.waiters.add(standing.waitsFor, key);
    this.unhalted[wait?.cause === 'stage' ? 'add' : 'delete'](namespaceOfKey(key), key);
  }

  report(key: string, phase: Phase | undefined, details?: StageStanding, ticket = this.ticket(key)): void {
    const standing = this.standingOf(key);
    const old = standing.details;
    Object.assign(standing, { phase, details, reconciled: ticket });
    const moves = this.regroup(key);
    // A failure also halts those who happen to be waiting for some other workload of its stage.
    if (moves.some(({ to }) => to === 'Failed')) this.unhalted.get(namespaceOfKey(key)).forEach(this.wake);
    const matters = moves.some(({ from, to }) => to === 'Current' || from === 'Failed' || from === undefined);
    // It may also have stopped reading what the others wait for.
    if (matters || !isDeepStrictEqual(keysIn(old), keysIn(details))) this.waiters.get(key).forEach(this.wake);
  }

  remove(key: string): void {
    this.waitFor(key, undefined);
    for (const group of this.standingOf(key).groups?.values() ?? []) this.leave(group, key);
    this.standings.delete(key);
    this.waiters.get(key).forEach(this.wake);
  }

  *phases(): Iterable<[key: string, phase: Phase | undefined]> {
    for (const [key, { phase }] of this.standings) yield [key, phase];
  }

  /** A stage counts only once it has been reconciled against the latest change. One that is left alone blocks. */
  private phaseForPeers({ phase: own, details, touches, reconciled }: Standing): Phase {
    const phase = details?.phase ?? own;
    if (touches !== reconciled && (phase ?? 'Current') === 'Current') return 'Pending';
    return phase ?? 'Blocked';
  }

  /** Files the workload under how it stands now, and gives the phases of each move. */
  private regroup(key: string): { from?: Phase; to: Phase }[] {
    const standing = this.standingOf(key);
    const staged = this.index.stageOf(key);
    const { groups: before, details } = standing;
    if (!staged && !before) return [];
    const namespace = namespaceOfKey(key);
    const after = new Map<ChildId, Group>();
    const moves = [];
    for (const id of staged?.follows ?? []) {
      const { version, keys, phase = this.phaseForPeers(standing) } = details?.children.get(id) ?? {};
      const provenAt = phase !== 'Current' ? Infinity : (details?.provenAt ?? Infinity);
      const peer = { stage: staged?.stage ?? 0, phase, version, keys, provenAt };
      const [old, signature] = [before?.get(id), JSON.stringify(peer)];
      after.set(id, old?.signature === signature ? old : this.join(`${namespace} ${id}`, signature, peer, key));
      if (old?.signature !== signature) moves.push({ from: old?.peer.phase, to: phase });
    }
    for (const [id, group] of before ?? []) if (after.get(id) !== group) this.leave(group, key);
    standing.groups = staged && after;
    // Those who wait for it have to look again if it has left a stage.
    if ([...(before ?? [])].some(([id, { peer }]) => after.get(id)?.peer.stage !== peer.stage))
      this.waiters.get(key).forEach(this.wake);
    return moves;
  }

  private join(scope: string, signature: string, peer: Group['peer'], key: string): Group {
    const groups = this.groups.get(scope) ?? new Map<string, Group>();
    const group = groups.get(signature) ?? { scope, signature, peer, members: new Set() };
    this.groups.set(scope, groups.set(signature, group));
    group.members.add(key);
    group.latest = key;
    return group;
  }

  private leave(group: Group, key: string): void {
    group.members.delete(key);
    if (group.latest === key) group.latest = undefined;
    const groups = this.groups.get(group.scope);
    if (group.members.size === 0 && groups?.delete(group.signature) && groups.size === 0)
      this.groups.delete(group.scope);
  }

  private standingOf(key: string): Standing {
    const standing = this.standings.get(key) ?? { touches: 0, reconciled: -1 };
    this.standings.set(key, standing);
    return standing;
  }
}

function keysIn(details: StageStanding | undefined): unknown[] {
  return [...(details?.children.values() ?? [])].map(({ keys }) => keys);
}
