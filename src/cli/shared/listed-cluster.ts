import pLimit from 'p-limit';
import { readLive, type LiveSource } from '../../cluster/live-children.ts';
import { missedPodsCall } from '../../cluster/pods-by-owner.ts';
import { ClusterView, type ClusterSettings } from '../../cluster/view.ts';
import {
  childId,
  childKinds,
  type ChildId,
  type ChildKind,
  type ChildName,
  type ChildState,
} from '../../core/model/child.ts';
import { enabledKinds, type KindRow } from '../../core/model/kinds.ts';
import type { KubeObject, WorkloadObject } from '../../core/model/objects.ts';
import { workloadKey, type Workload } from '../../core/model/workload.ts';
import { readPolicy, type Policy } from '../../core/policy/policy.ts';
import { hasStatus, tolerate } from '../../kube/api-error.ts';
import type { Client } from '../../kube/client.ts';
import { listEach, listInto } from '../../kube/list.ts';
import { resources } from '../../kube/resources.ts';
import { inferOptions } from './infer-options.ts';

/** With no watch to count a namespace's children, this decides when one list is cheaper than many reads. */
const ASSUMED_CHILDREN = 200;

/** The view of the cluster, filled by one read. What the user's rights hide goes into `notes`, and is never "absent". */
export class ListedCluster extends ClusterView {
  readonly client: Client;
  readonly notes = new Set<string>();
  readonly children = new Map<ChildId, ChildState>();
  private readonly listedNames = new Set<string>();
  private readonly unmatched = new Set<string>();

  constructor(client: Client, settings: ClusterSettings) {
    super(settings);
    this.client = client;
  }

  override policyOf(workload: Workload): Policy {
    return readPolicy(workload, inferOptions(this, workload).options, this.catalog.namesIn);
  }

  liveSource(): LiveSource {
    return { client: this.client, watches: this.scope.watches, countIn: () => ASSUMED_CHILDREN };
  }

  async loadScope(): Promise<void> {
    if (this.scope.call) await listInto(this.client, this.scope.call, this.scope.sink);
  }

  /** `namespace` is unset for all. Those that the selector leaves out are read too: they may be an earlier stage. */
  async loadWorkloads(namespace: string | undefined, labelSelector?: string): Promise<void> {
    await this.loadScope();
    const targets = namespace === undefined ? this.scope.targets() : [namespace];
    const lists = targets.flatMap((target) => this.kinds.map((row) => this.loadKind(row, target, labelSelector)));
    const refusals = (await Promise.all(lists)).filter((refusal) => refusal !== undefined);
    if (refusals[0] && refusals.length >= targets.length * enabledKinds(false).length) throw refusals[0];
    for (const { message } of refusals) this.notes.add(`Some workloads are left out: ${message}`);
    for (const workload of this.all()) {
      const { patterns } = this.policyOf(workload);
      for (const kind of childKinds) if (patterns[kind]) await this.loadNames(kind, workload.namespace);
    }
    this.startIndexing();
  }

  /** A child can be read from any namespace, so all are searched, or failing that the children's own. */
  async loadReadersOf(children: readonly ChildName[], labelSelector?: string): Promise<void> {
    await this.loadWorkloads(undefined, labelSelector).catch(async (error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      this.notes.add('You may not list workloads in all namespaces, so readers in other namespaces are left out.');
      for (const namespace of new Set(children.map((child) => child.namespace)))
        await this.loadWorkloads(namespace, labelSelector);
    });
  }

  /** The workloads in scope that the selector takes in, sorted. */
  selected(): Workload[] {
    const order = (workload: Workload): string => `${workload.namespace} ${workloadKey(workload)}`;
    return this.all()
      .filter((workload) => !this.unmatched.has(workloadKey(workload)))
      .sort((a, b) => (order(a) < order(b) ? -1 : 1));
  }

  all(): Workload[] {
    const all = [...this.workloads.keys()].flatMap((key) => this.workloads.get(key)?.workload ?? []);
    return all.filter(({ namespace }) => this.scope.watches(namespace));
  }

  /** Lists the children that regular expressions have to be matched against. */
  async loadNames(kind: ChildKind, namespace: string): Promise<void> {
    if (this.listedNames.has(kind + namespace)) return;
    this.listedNames.add(kind + namespace);
    const resource = resources[kind];
    await listInto(this.client, { resource, namespace, metadataOnly: true }, this.catalog.sink(kind)).catch(
      (error: unknown) => {
        if (!hasStatus(error, 403)) throw error;
        this.notes.add(
          `You may not list ${resource.plural} in ${namespace}, so those that only a regular expression names are left out.`,
        );
      },
    );
  }

  async loadChildren(wanted: readonly ChildName[]): Promise<void> {
    const fresh = [...new Map(wanted.map((child) => [childId(child), child])).values()].filter(
      (child) => !this.children.has(childId(child)),
    );
    const read = async (some: readonly ChildName[]): Promise<true> => {
      for (const [id, state] of await readLive(this.liveSource(), some)) this.children.set(id, state);
      return true;
    };
    const readAlone = async (child: ChildName): Promise<void> => {
      if (await read([child]).catch(tolerate(403))) return;
      this.children.set(childId(child), 'unreadable');
      this.notes.add(
        `You may not read ${resources[child.kind].plural} in ${child.namespace}, so whether they have changed or are missing is not known.`,
      );
    };
    if (!(await read(fresh).catch(tolerate(403)))) await pLimit(16).map(fresh, readAlone);
  }

  async loadMissedPods(namespaces: Iterable<string>): Promise<void> {
    for (const namespace of namespaces) {
      await listInto(this.client, missedPodsCall(namespace), this.missedPods.sink()).catch((error: unknown) => {
        if (!hasStatus(error, 403)) throw error;
        this.notes.add(`You may not list pods in ${namespace}, so whether some have missed their pins is not known.`);
      });
    }
  }

  /** Gives the refusal, if the user may not list this kind. */
  private async loadKind(row: KindRow, namespace?: string, labelSelector?: string): Promise<Error | undefined> {
    const call = { resource: row, namespace };
    const keyOf = ({ metadata }: KubeObject): string =>
      workloadKey({ kind: row.kind, namespace: metadata?.namespace ?? '', name: metadata?.name ?? '' });
    const sink = this.workloads.sink(row.kind);
    try {
      await listEach<WorkloadObject>(this.client, call, (object) => {
        sink.put(object, 'LISTED');
        if (labelSelector !== undefined) this.unmatched.add(keyOf(object));
      });
      if (labelSelector === undefined) return undefined;
      await listEach(this.client, { ...call, metadataOnly: true, query: { labelSelector } }, (object) =>
        this.unmatched.delete(keyOf(object)),
      );
    } catch (error) {
      if (hasStatus(error, 403)) return error as Error;
      if (row.flag === undefined || !hasStatus(error, 404)) throw error;
    }
    return undefined;
  }
}
