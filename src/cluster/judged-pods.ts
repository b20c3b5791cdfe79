import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import type { PodObject } from '../core/workload/objects.ts';
import { isActive, slimPod, type Pod } from '../core/workload/pod.ts';
import { namespaceOfKey, workloadKey, type Workload } from '../core/workload/workload.ts';
import type { Client } from '../kube/client.ts';
import type { Sink } from '../kube/list.ts';
import { Reflector } from '../kube/reflector.ts';
import { resources } from '../kube/resources.ts';
import { listPods, podOwnerOf, type PodList } from './evidence.ts';
import type { LiveSource } from './live-children.ts';
import { ownerKeys } from './pods-by-owner.ts';

interface Owner {
  /** The key of the workload to wake. */
  key: string;
  /** The version of the last list. Until there is one, `pods` has only what the watch has shown. */
  listedAt?: number;
  /** By UID. One that has gone leaves its version, until a list that is newer than that. */
  pods: Map<string, Pod | number>;
  isListing?: boolean;
}

interface NamespaceWatch {
  reflector: Pick<Reflector<PodObject>, 'state'>;
  stop: AbortController;
  /** By the key of the workload that owns the pods. */
  owners: Map<string, Owner>;
}

function versionOf(pod: Pod | number): number {
  return typeof pod === 'number' ? pod : pod.version;
}

/**
 * The pods of the rollouts that are being judged. Each namespace that has one gets one watch, however many there are.
 * Other pods come through it too, and are dropped at once.
 */
export class JudgedPods {
  private readonly watches = new Map<string, NamespaceWatch>();
  private readonly ownerKeys = new Map<string, string>();
  private readonly client: Client;
  private readonly log: Logger;
  private readonly wake: (key: string) => void;
  private isStopped = false;

  constructor(client: Client, log: Logger, wake: (key: string) => void) {
    this.client = client;
    this.log = log;
    this.wake = wake;
  }

  get size(): number {
    return this.ownerKeys.size;
  }

  /** Nothing unless a list has filled them in, and the watch has kept them current since. */
  of(workload: Workload): Pod[] | undefined {
    const watch = this.watches.get(workload.namespace);
    const owner = watch?.owners.get(podOwnerOf(workload));
    if (owner?.listedAt === undefined || watch?.reflector.state !== 'watching') return undefined;
    return [...owner.pods.values()].filter((pod) => typeof pod !== 'number');
  }

  /** Lists a workload's pods live. If they are watched, the watch goes on from that list. */
  readonly list = async (source: LiveSource, workload: Workload): Promise<PodList> => {
    const owner = this.watches.get(workload.namespace)?.owners.get(podOwnerOf(workload));
    if (!owner) return listPods(source, workload);
    const { pods } = owner;
    owner.isListing = true;
    const listed = await listPods(source, workload).finally(() => (owner.isListing = false));
    // The watch has begun anew meanwhile, perhaps later than this list.
    if (owner.pods !== pods) return listed;
    const newer = [...pods].filter(([, pod]) => versionOf(pod) > listed.version);
    owner.pods = new Map<string, Pod | number>([...listed.pods.map((pod) => [pod.uid, pod] as const), ...newer]);
    owner.listedAt = listed.version;
    return listed;
  };

  watch(workload: Workload): void {
    const [key, ownerKey] = [workloadKey(workload), podOwnerOf(workload)];
    if (this.ownerKeys.get(key) === ownerKey || this.isStopped) return;
    this.unwatch(key);
    this.ownerKeys.set(key, ownerKey);
    const running = this.watches.get(workload.namespace);
    (running ?? this.start(workload.namespace)).owners.set(ownerKey, { key, pods: new Map() });
    // A pod may have changed between the last list and now. A watch that is starting wakes everybody.
    if (running) this.wake(key);
  }

  unwatch(key: string): void {
    const [ownerKey, watch] = [this.ownerKeys.get(key), this.watches.get(namespaceOfKey(key))];
    if (ownerKey === undefined || !watch) return;
    this.ownerKeys.delete(key);
    watch.owners.delete(ownerKey);
    if (watch.owners.size > 0) return;
    watch.stop.abort();
    this.watches.delete(namespaceOfKey(key));
  }

  stop(): void {
    this.isStopped = true;
    for (const key of this.ownerKeys.keys()) this.unwatch(key);
  }

  private start(namespace: string): NamespaceWatch {
    const owners = new Map<string, Owner>();
    const note = (object: PodObject, isThere: boolean): void => {
      for (const key of ownerKeys(object)) {
        const owner = owners.get(key);
        if (owner) this.note(owner, object, isThere && isActive(object));
      }
    };
    const sink: Sink<PodObject> = {
      put: (object) => note(object, true),
      remove: (object) => note(object, false),
      // The watch starts from now, so each workload's pods have to be listed.
      prune: () => {
        for (const owner of owners.values()) {
          Object.assign(owner, { listedAt: undefined, pods: new Map() });
          this.wake(owner.key);
        }
      },
    };
    const settings = { call: { resource: resources.Pod, namespace }, startsFromNow: true };
    const watch = {
      reflector: new Reflector(this.client, settings, sink, this.log),
      stop: new AbortController(),
      owners,
    };
    this.watches.set(namespace, watch);
    void watch.reflector.run(watch.stop.signal);
    return watch;
  }

  private note(owner: Owner, object: PodObject, isThere: boolean): void {
    const { uid = '', resourceVersion } = object.metadata ?? {};
    const version = Number(resourceVersion);
    if (version <= (owner.listedAt ?? 0)) return;
    const known = owner.pods.get(uid);
    const pod = isThere ? slimPod(object) : undefined;
    if (pod ?? owner.isListing) owner.pods.set(uid, pod ?? version);
    else owner.pods.delete(uid);
    const before = typeof known === 'object' ? { ...known, version } : undefined;
    if (!isDeepStrictEqual(before, pod)) this.wake(owner.key);
  }
}
