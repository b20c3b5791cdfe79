import type { Logger } from 'pino';
import { childId, childKinds, type ChildId } from '../core/model/child.ts';
import { isHeld } from '../core/decide/hold.ts';
import { enabledKinds, type KindRow } from '../core/model/kinds.ts';
import type { KubeObject } from '../core/model/objects.ts';
import type { Options } from '../core/policy/options.ts';
import { isManageable, readPolicy, type Policy } from '../core/policy/policy.ts';
import type { AdmissionContext } from '../core/admission/review.ts';
import { isInFlight } from '../core/state/rollout.ts';
import { parseWorkloadKey, type Workload } from '../core/model/workload.ts';
import type { Call, Client } from '../kube/client.ts';
import { Reflector, type Sink } from '../kube/reflector.ts';
import { resources } from '../kube/resources.ts';
import { ChildCatalog } from './child-catalog.ts';
import { DigestCache } from './digest-cache.ts';
import { HeldPods, heldPodsCall } from './held-pods.ts';
import type { LiveSource } from './live-children.ts';
import { ReaderIndex } from './reader-index.ts';
import { Scope, type ScopeSettings } from './scope.ts';
import { WorkloadCache } from './workload-cache.ts';

export interface ClusterSettings extends ScopeSettings {
  options: Options;
  argoRollouts: boolean;
}

export interface ClusterListener {
  /** The workload, or a child of it, has changed. */
  touched: (key: string) => void;
  heldPodsChanged: (owner: string) => void;
}

type AnyReflector = Pick<Reflector<KubeObject>, 'resource' | 'state' | 'established' | 'synced' | 'run'>;

/** All that swell remembers of the cluster, kept current by watches. Every replica has one. */
export class ClusterView {
  readonly kinds: readonly KindRow[];
  readonly scope: Scope;
  readonly index = new ReaderIndex();
  readonly catalog: ChildCatalog;
  readonly digests: DigestCache;
  readonly workloads: WorkloadCache;
  readonly heldPods = new HeldPods((owner) => this.listener?.heldPodsChanged(owner));
  readonly reflectors: AnyReflector[] = [];
  /** The workloads that have opted in, tried to, or still carry something of swell's. */
  readonly managed = new Set<string>();
  readonly inFlight = new Set<string>();
  /** Resolves when every cache that a decision rests on is full. */
  readonly synced: Promise<void>;
  listener?: ClusterListener;
  private readonly client: Client;
  private readonly options: Options;
  private indexing = false;

  constructor(client: Client, settings: ClusterSettings, log: Logger) {
    this.client = client;
    this.options = settings.options;
    this.kinds = enabledKinds(settings.argoRollouts);
    this.scope = new Scope(settings);
    this.workloads = new WorkloadCache(settings.options, this.reindex);
    this.catalog = new ChildCatalog({
      changed: (child, how) => {
        if (how !== 'changed') this.index.matching(child).forEach(this.reindex);
        const id = childId(child);
        if (!this.isWanted(id)) return;
        this.digests.invalidate({ ...child, id }, how === 'vanished');
        this.touchReaders(id);
      },
      relisted: (kind) => {
        this.digests.recheck(kind);
      },
    });
    this.digests = new DigestCache(client, this.catalog, {
      watches: this.scope.watches,
      isWanted: this.isWanted,
      onNews: this.touchReaders,
    });

    const reflect = <T extends KubeObject>(call: Call, sink: Sink<T>, mayBeUnknown = false): void => {
      this.reflectors.push(new Reflector(client, { call, mayBeUnknown }, sink, log));
    };
    for (const namespace of this.scope.targets()) {
      for (const kind of childKinds.filter((one) => !settings.options.ignoredKinds.includes(one))) {
        reflect({ resource: resources[kind], namespace, metadataOnly: true }, this.catalog.sink(kind, namespace));
      }
      for (const row of this.kinds)
        reflect({ resource: row, namespace }, this.workloads.sink(row.kind, namespace), row.kind === 'Rollout');
    }
    if (settings.namespaceSelector !== undefined) {
      const call = {
        resource: resources.Namespace,
        metadataOnly: true,
        query: { labelSelector: settings.namespaceSelector },
      };
      reflect(call, this.scope.sink(this.rescope));
    }
    this.synced = Promise.all(this.reflectors.map((reflector) => reflector.synced)).then(() => {
      this.indexing = true;
      for (const key of this.workloads.keys()) this.reindex(key);
    });
    for (const namespace of this.scope.targets()) reflect(heldPodsCall(namespace), this.heldPods.sink(namespace));
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all(this.reflectors.map((reflector) => reflector.run(signal)));
  }

  isReady(): boolean {
    return this.indexing && this.reflectors.every(({ established, state }) => established && state !== 'forbidden');
  }

  policyOf(workload: Workload): Policy {
    return readPolicy(workload, this.options, this.catalog.namesIn);
  }

  admissionContext(): AdmissionContext {
    const { options, kinds, scope, catalog, workloads } = this;
    return { options, kinds, watches: scope.watches, namesIn: catalog.namesIn, linked: workloads.linked };
  }

  liveSource(signal: AbortSignal): LiveSource {
    return { client: this.client, watches: this.scope.watches, countIn: this.catalog.countIn, signal };
  }

  private readonly isWanted = (id: ChildId): boolean => this.index.readersOf(id).size > 0;

  private readonly touchReaders = (id: ChildId): void => {
    for (const key of this.index.readersOf(id)) this.listener?.touched(key);
  };

  private readonly rescope = (namespace: string): void => {
    if (!this.indexing) return;
    for (const key of this.workloads.keys()) {
      if (parseWorkloadKey(key).namespace === namespace || this.index.readsFrom(key, namespace)) this.reindex(key);
    }
  };

  private readonly reindex = (key: string): void => {
    if (!this.indexing) return;
    const workload = this.workloads.get(key)?.workload;
    const live = workload && !workload.deleting && this.scope.watches(workload.namespace);
    const read = live ? { workload, policy: this.policyOf(workload) } : undefined;
    for (const id of this.index.set(key, read)) this.digests.forget(id);

    const wasManaged = this.managed.has(key);
    const isManaged =
      read !== undefined &&
      (read.policy.style !== undefined || read.policy.problems.length > 0 || hasOwnedFields(read.workload));
    this.managed[isManaged ? 'add' : 'delete'](key);
    // Nobody would write down the end of a rollout on a workload that is left alone.
    const takesPlace = read && isInFlight(read.workload) && isManageable(read.policy, read.workload.owned);
    this.inFlight[takesPlace ? 'add' : 'delete'](key);
    if (isManaged || wasManaged) this.listener?.touched(key);
    if (this.heldPods.of(key).length > 0) this.listener?.heldPodsChanged(key);
  };
}

function hasOwnedFields({ owned, schedulerOwnership }: Workload): boolean {
  return isHeld(owned) || (owned.record ?? owned.rollout ?? owned.savedScheduler ?? schedulerOwnership) !== undefined;
}
