import pLimit from 'p-limit';
import type { ClusterSettings } from '../../cluster/view.ts';
import { readLive } from '../../cluster/live-children.ts';
import { Scope } from '../../cluster/scope.ts';
import { WorkloadCache } from '../../cluster/workload-cache.ts';
import {
  childId,
  childKinds,
  type ChildId,
  type ChildKind,
  type ChildName,
  type ChildState,
} from '../../core/model/child.ts';
import { enabledKinds, type KindRow } from '../../core/model/kinds.ts';
import { WAVE_FINALIZER } from '../../core/model/names.ts';
import type { KubeObject, WorkloadObject } from '../../core/model/objects.ts';
import type { Policy } from '../../core/policy/policy.ts';
import type { NamesIn } from '../../core/compat/reloader.ts';
import { workloadKey, type Workload } from '../../core/model/workload.ts';
import { hasStatus, tolerate } from '../../kube/api-error.ts';
import type { Client } from '../../kube/client.ts';
import { listAll, listEach } from '../../kube/list.ts';
import { resources } from '../../kube/resources.ts';

/** With no watch to count a namespace's children, this decides when one list is cheaper than many reads. */
const ASSUMED_CHILDREN = 200;

/** The cluster as the user may see it, read once. What their rights hide goes into `notes`, and is never "absent". */
export class ClusterReader {
  readonly client: Client;
  readonly settings: ClusterSettings;
  readonly scope: Scope;
  readonly notes = new Set<string>();
  readonly children = new Map<ChildId, ChildState>();
  /** Keys of the workloads that carry old Wave's finalizer. */
  readonly finalized = new Set<string>();
  readonly cache: WorkloadCache;
  private readonly names = new Map<string, Set<string>>();
  private readonly listedNames = new Set<string>();
  private readonly unmatched = new Set<string>();

  constructor(client: Client, settings: ClusterSettings) {
    this.client = client;
    this.settings = settings;
    this.scope = new Scope(settings);
    this.cache = new WorkloadCache(settings.options, () => undefined);
  }

  readonly namesIn: NamesIn = (kind, namespace) => this.names.get(kind + namespace) ?? [];

  async loadScope(): Promise<void> {
    const labelSelector = this.settings.namespaceSelector;
    if (labelSelector === undefined) return;
    const sink = this.scope.sink(() => undefined);
    await listEach(
      this.client,
      { resource: resources.Namespace, metadataOnly: true, query: { labelSelector } },
      (one) => sink.put(one, 'LISTED'),
    );
  }

  /** `namespace` is unset for all. Those that the selector leaves out are read too: they may be an earlier stage. */
  async loadWorkloads(namespace: string | undefined, labelSelector?: string): Promise<void> {
    await this.loadScope();
    const targets = namespace === undefined ? this.scope.targets() : [namespace];
    const lists = targets.flatMap((target) =>
      enabledKinds(this.settings.argoRollouts).map((row) => this.loadKind(row, target, labelSelector)),
    );
    const refusals = (await Promise.all(lists)).filter((refusal) => refusal !== undefined);
    if (refusals[0] && refusals.length >= targets.length * enabledKinds(false).length) throw refusals[0];
    for (const { message } of refusals) this.notes.add(`Some workloads are left out: ${message}`);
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

  workloads(): Workload[] {
    const all = [...this.cache.keys()].flatMap((key) => this.cache.get(key)?.workload ?? []);
    const order = (workload: Workload): string => `${workload.namespace} ${workloadKey(workload)}`;
    return all.filter(({ namespace }) => this.scope.watches(namespace)).sort((a, b) => (order(a) < order(b) ? -1 : 1));
  }

  isSelected(workload: Workload): boolean {
    return !this.unmatched.has(workloadKey(workload));
  }

  addName({ kind, namespace, name }: ChildName): void {
    this.names.set(kind + namespace, (this.names.get(kind + namespace) ?? new Set<string>()).add(name));
  }

  /** Lists the children that a policy's regular expressions have to be matched against. */
  async loadNames(namespace: string, { patterns }: Pick<Policy, 'patterns'>): Promise<void> {
    for (const kind of childKinds.filter((one) => patterns[one] && !this.listedNames.has(one + namespace))) {
      this.listedNames.add(kind + namespace);
      const found = await this.listChildren(kind, namespace).catch(tolerate(403));
      if (!found)
        this.notes.add(
          `You may not list ${resources[kind].plural} in ${namespace}, so those that only a regular expression names are left out.`,
        );
      for (const { metadata } of found ?? []) this.addName({ kind, namespace, name: metadata?.name ?? '' });
    }
  }

  listChildren(kind: ChildKind, namespace: string): Promise<KubeObject[]> {
    return listAll(this.client, { resource: resources[kind], namespace, metadataOnly: true });
  }

  async loadChildren(wanted: readonly ChildName[]): Promise<void> {
    const fresh = [...new Map(wanted.map((child) => [childId(child), child]))]
      .filter(([id]) => !this.children.has(id))
      .map(([, child]) => child);
    const read = async (some: readonly ChildName[]): Promise<void> => {
      const source = { client: this.client, watches: this.scope.watches, countIn: () => ASSUMED_CHILDREN };
      for (const [id, state] of await readLive(source, some)) this.children.set(id, state);
    };
    const readAlone = async (child: ChildName): Promise<void> => {
      if (await read([child]).then(() => true, tolerate(403))) return;
      this.children.set(childId(child), 'unreadable');
      this.notes.add(
        `You may not read ${resources[child.kind].plural} in ${child.namespace}, so whether they have changed or are missing is not known.`,
      );
    };
    if (!(await read(fresh).then(() => true, tolerate(403)))) await pLimit(16).map(fresh, readAlone);
  }

  /** Gives the refusal, if the user may not list this kind. */
  private async loadKind(
    row: KindRow,
    namespace: string | undefined,
    labelSelector: string | undefined,
  ): Promise<Error | undefined> {
    const call = { resource: row, namespace };
    const keyOf = ({ metadata }: KubeObject): string =>
      workloadKey({ kind: row.kind, namespace: metadata?.namespace ?? '', name: metadata?.name ?? '' });
    const sink = this.cache.sink(row.kind);
    try {
      await listEach<WorkloadObject>(this.client, call, (object) => {
        sink.put(object, 'LISTED');
        if (object.metadata?.finalizers?.includes(WAVE_FINALIZER)) this.finalized.add(keyOf(object));
        if (labelSelector !== undefined) this.unmatched.add(keyOf(object));
      });
      if (labelSelector === undefined) return undefined;
      await listEach(this.client, { ...call, metadataOnly: true, query: { labelSelector } }, (object) =>
        this.unmatched.delete(keyOf(object)),
      );
    } catch (error) {
      if (hasStatus(error, 403)) return error as Error;
      if (row.kind !== 'Rollout' || !hasStatus(error, 404)) throw error;
    }
    return undefined;
  }
}
