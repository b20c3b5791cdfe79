import { applyPatch } from 'rfc6902';
import type { Json } from '../../scripts/control-plane/api.ts';
import { StageTracker } from '../../src/cluster/stage-tracker.ts';
import { ClusterView } from '../../src/cluster/view.ts';
import { pinPod, pinsOfPod } from '../../src/core/admission/pod.ts';
import { beginReview } from '../../src/core/admission/review.ts';
import { isAbsentPin, snapshotOf, type WantedSnapshot } from '../../src/core/content/pins.ts';
import { decide } from '../../src/core/decide/decide.ts';
import type { Decision, Situation } from '../../src/core/decide/decision.ts';
import { actionForHeldPod } from '../../src/core/decide/hold.ts';
import { parseHashKeys } from '../../src/core/policy/hash-keys.ts';
import { defaultOptions, type Options } from '../../src/core/policy/options.ts';
import { childrenToRead, readPolicy } from '../../src/core/policy/policy.ts';
import { readWaiting, waitingFor, writeWaiting } from '../../src/core/state/waiting.ts';
import { childId, digestChild, type ChildDigest, type Children } from '../../src/core/workload/child.ts';
import { withOwnedFields, type OwnedFields } from '../../src/core/workload/owned-fields.ts';
import { isActive, ownerKeys, slimPod, type Pod } from '../../src/core/workload/pod.ts';
import { keyOfObject, type Workload } from '../../src/core/workload/workload.ts';
import { reviewOf, workloadKinds } from '../fixtures/manifests.ts';
import { revisionsOf, templateOf } from './revisions.ts';
import { Forbidden, NAMESPACE, type Change, type Store, type Write } from './store.ts';

// The only file of the simulator that knows src/. It does in brief, and with no client, what the reconciler, the
// decision loader and the webhook's handler do. It has no rollout limiter, and collects no snapshots.

/** swell's defaults, but with pinning on. Times are in milliseconds. `keys` are the lines of the hash key file. */
export type SwellOptions = Partial<Options> & { keys?: string[]; webhook?: boolean };

interface Memory extends Pick<Situation, 'history' | 'earlier' | 'unavailable'> {
  notices?: string[];
  failures?: number;
  wake: () => void;
}

/** One process, from its start to its end. The next one knows nothing of what this one has seen. */
class Leader extends ClusterView {
  readonly queue = new Set<string>();
  readonly stages = new StageTracker(this.index, (key) => this.queue.add(key));
  private readonly memories = new Map<string, Memory>();
  private readonly digests = new Map<string, ChildDigest>();
  private readonly deletedAt = new Map<string, number>();

  constructor(
    private readonly store: Store,
    options: Options,
    private readonly announce: (workload: Workload, notice: Json) => void,
  ) {
    super({ options, namespaces: [], ignoredNamespaces: [], argoRollouts: false, customKinds: [] });
    const touched = (key: string) => {
      this.stages.touch(key);
      this.queue.add(key);
    };
    this.listener = { touched, heldPodsChanged: () => undefined, warned: () => undefined };
    for (const kind of ['Namespace', 'ConfigMap', 'Secret', ...workloadKinds, 'Pod'])
      for (const object of store.list(kind)) this.watch({ type: 'LISTED', object });
    this.startIndexing();
  }

  watch({ type, object }: Omit<Change, 'type'> & { type: Change['type'] | 'LISTED' }) {
    const { kind, metadata } = object;
    const feed = (sink: Json, isIn = true) =>
      isIn && type !== 'DELETED' ? sink.put(object, type) : sink.remove(object);
    if (kind === 'Namespace') feed(this.namespaces.sink);
    else if (workloadKinds.includes(kind)) feed(this.workloads.sink(kind));
    else if (kind === 'ConfigMap' || kind === 'Secret') {
      const id = childId({ kind, ...metadata });
      if (type === 'DELETED') this.deletedAt.set(id, this.store.clock.now);
      feed(this.catalog.sink(kind));
      this.touchReaders(id);
    } else if (kind === 'Pod') {
      feed(this.missedPods.sink(), this.options.pinning && metadata.labels['swell/pinned'] === 'pending');
      for (const key of ownerKeys(object)) if (this.managed.has(key)) this.queue.add(key);
    }
  }

  admit({ object, old, manager }: Write): { admitted: Json; warnings: string[] } {
    if (object.kind === 'Pod' && this.options.pinning) {
      const isGone = ([source, name]) => !isAbsentPin(source, name) && !this.store.get('ConfigMap', name);
      applyPatch(object, pinPod(object, new Set([...pinsOfPod(object)].filter(isGone).map(([, name]) => name))));
    }
    if (!workloadKinds.includes(object.kind)) return { admitted: object, warnings: [] };
    const request = { ...reviewOf(object, old).request, options: { fieldManager: manager } };
    const review = beginReview(request, this.admissionContext());
    const revisions = review.revisionsOf && revisionsOf(this.store, old);
    const lookup = {
      children: this.read(review.wanted),
      revisions: revisions?.map((one) => ({ metadata: one.metadata, spec: { template: templateOf(one) } })),
    };
    const first = review.finish(lookup);
    const unavailable = new Set(this.makeSnapshots(first.decision?.snapshots).keys());
    const { admitted = object, warnings } = unavailable.size > 0 ? review.finish({ ...lookup, unavailable }) : first;
    return { admitted, warnings };
  }

  reconcile(key: string) {
    const { store, stages } = this;
    const workload = this.managed.has(key) ? this.workloads.get(key)?.workload : undefined;
    if (!workload) {
      stages.remove(key);
      return;
    }
    const ticket = stages.ticket(key);
    const memory = this.memories.get(workload.uid) ?? { wake: () => this.queue.add(key) };
    this.memories.set(workload.uid, memory);
    const { history, earlier, unavailable } = memory;
    const { decision, children } = this.decideOn(key, { history, earlier, unavailable });
    const { change, deletions = [], recheckAt = Infinity } = decision;
    const notices: Json[] = [...decision.notices];
    let { phase } = decision;
    stages.waitFor(key, decision.wait);
    memory.history = decision.history;
    if (decision.changes.length === 0) memory.earlier = children;
    try {
      const refused = this.makeSnapshots(decision.snapshots);
      memory.unavailable = refused.size > 0 ? new Set([...(unavailable ?? []), ...refused.keys()]) : undefined;
      for (const error of refused.values()) throw error;
      if (change) this.write(workload, change.owned);
      for (const event of change?.events ?? []) this.announce(workload, event);
      memory.history = change?.history ?? memory.history;
      if (change?.action === 'roll') memory.earlier = children;
      const owner = store.get(workload.kind, workload.name);
      const isDoomed = (pod: Json) =>
        deletions.some(({ uid }) => uid === pod.metadata.uid) || actionForHeldPod(pod, owner) === 'delete';
      for (const pod of store.list('Pod').filter(isDoomed)) store.delete(pod);
      memory.failures = 0;
      store.clock.setAlarm(Math.max(recheckAt, store.clock.now + 1), memory.wake);
    } catch (error) {
      if (!(error instanceof Forbidden)) throw error;
      const message = `swell will keep trying, but ${error.message}`;
      notices.push({ reason: 'WriteFailed', message });
      if (change?.action === 'roll' || change?.action === 'release') {
        phase = 'Pending';
        this.noteFailedWrite(workload, message);
      }
      memory.failures = (memory.failures ?? 0) + 1;
      store.clock.setAlarm(store.clock.now + Math.min(60, 2 ** memory.failures) * 1000, memory.wake);
    }
    stages.report(key, phase, decision.standing, ticket);
    const idOf = ({ reason, message }: Json): string => reason + message;
    for (const notice of notices) if (!memory.notices?.includes(idOf(notice))) this.announce(workload, notice);
    memory.notices = notices.map(idOf);
  }

  /** The pods are listed only if the decision asks for them. */
  decideOn(key: string, more: Partial<Situation>): { decision: Decision; children: Children; workload: Workload } {
    const { workload } = this.workloads.get(key)!;
    const policy = readPolicy(workload, more.options ?? this.options, this.catalog.namesIn);
    const children = this.read(childrenToRead(policy));
    const listPods = () => this.store.list('Pod').filter((pod) => isActive(pod) && ownerKeys(pod).includes(key));
    let pods: Pod[] | undefined;
    const situation: Situation = {
      evidence: {
        waveHash: null,
        get pods() {
          return (pods ??= listPods().map(slimPod));
        },
      },
      workload,
      policy,
      children,
      options: this.options,
      now: this.store.clock.now,
      missedPods: this.missedPodsOf(key),
      isCachedByKubelets: this.isCachedByKubelets,
      goneSince: (id) => this.deletedAt.get(id),
      peers: { staged: this.stages.peersOf(NAMESPACE, policy), turn: 'go' },
      ...more,
    };
    return { decision: decide(situation), children, workload };
  }

  write({ kind, name }: Workload, owned: OwnedFields) {
    this.store.write(withOwnedFields(this.store.get(kind, name), owned), 'swell');
  }

  private noteFailedWrite(workload: Workload, message: string) {
    const { owned } = workload;
    const before = readWaiting(owned);
    if (before.for === 'write') return;
    const waiting = writeWaiting(waitingFor(before, 'write', message, this.store.clock.now), owned.waiting);
    try {
      this.write(workload, { ...owned, waiting });
    } catch (error) {
      if (!(error instanceof Forbidden)) throw error;
    }
  }

  private read(references: readonly Json[]): Children {
    const stateOf = ({ id, kind, name }: Json) => {
      const [object, known] = [this.store.get(kind, name), this.digests.get(id)];
      if (!object) return 'absent';
      if (known && known.version === object.metadata.resourceVersion) return known;
      const { unchangedSinceCreate } = this.catalog.find({ kind, namespace: NAMESPACE, name })!;
      const digest = { ...digestChild(kind, object), unchangedSinceCreate: unchangedSinceCreate && !known };
      // A leader that has seen the change knows its time better than managedFields do.
      if (known?.keys.identity() === digest.keys.identity()) digest.changedAt = known.changedAt;
      else if (known && digest.changedAt <= known.changedAt) digest.changedAt = Date.parse(this.store.clock.timestamp);
      this.digests.set(id, digest);
      return digest;
    };
    return new Map(references.map((reference) => [reference.id, stateOf(reference)]));
  }

  /** Gives the refusals, by the snapshot's name. */
  private makeSnapshots(wanted: readonly WantedSnapshot[] = []) {
    const refused = new Map<string, Forbidden>();
    for (const { source, name } of wanted.filter((one) => !this.store.get('ConfigMap', one.name))) {
      try {
        const snapshot = snapshotOf(this.store.get('ConfigMap', source));
        if (snapshot.metadata?.name !== name) throw new Error(`${name} is not the live content of ${source}`);
        this.store.write(snapshot, 'swell');
      } catch (error) {
        if (!(error instanceof Forbidden)) throw error;
        refused.set(name, error);
      }
    }
    return refused;
  }
}

/** swell in the simulated cluster: the webhook and the reconciler while it is up, and its commands. */
export class Swell {
  readonly events: { at: number; name: string; reason: string; message: string }[] = [];
  /** The webhook's warnings, until someone clears them. */
  warnings: string[] = [];
  private leader?: Leader;
  private options: SwellOptions = {};

  constructor(private readonly store: Store) {
    store.watchers.add((change) => this.leader?.watch(change));
    store.webhooks.push((write) => {
      if (!this.leader || this.options.webhook === false) return write.object;
      const { admitted, warnings } = this.leader.admit(write);
      this.warnings.push(...warnings);
      return admitted;
    });
  }

  /** A new leader takes over, with the last one's options but for these. */
  start(changes: SwellOptions = {}) {
    const { keys, ...given } = (this.options = { ...this.options, ...changes });
    const options = {
      ...defaultOptions,
      pinning: true,
      hashKeys: keys ? parseHashKeys(keys.join('\n')) : [],
      ...given,
    };
    this.leader = new Leader(this.store, options, ({ name }, { reason, message }) => {
      this.events.push({ at: this.store.clock.elapsed, name, reason, message });
    });
  }

  stop() {
    this.leader = undefined;
  }

  /** Reconciles each workload that is due, and tells whether there was one. */
  work() {
    const keys = [...(this.leader?.queue ?? [])];
    for (const key of keys) {
      this.leader!.queue.delete(key);
      this.leader!.reconcile(key);
    }
    return keys.length > 0;
  }

  /** `swell status`, which has none of the leader's memory. */
  status(object: Json): { phase?: string; reason: string } {
    const { phase, reason } = this.evaluate(object).decision;
    return { phase, reason };
  }

  /** `swell approve`. */
  approve(object: Json) {
    const { decision, workload } = this.evaluate(object);
    const { owned } = workload;
    const approved = decision.wait || decision.change?.action === 'roll' ? decision.waiting?.content : undefined;
    if (approved === undefined) throw new Error(`no change is waiting for ${workload.name}: ${decision.reason}`);
    this.leader!.write(workload, {
      ...owned,
      waiting: writeWaiting({ ...readWaiting(owned), approved }, owned.waiting),
    });
  }

  private evaluate(object: Json) {
    return this.leader!.decideOn(keyOfObject(object.kind, object), {
      explain: true,
      options: { ...this.leader!.options, settle: 0 },
    });
  }
}
