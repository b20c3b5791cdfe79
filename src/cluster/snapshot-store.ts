import { childId, type ChildName } from '../core/workload/child.ts';
import { Annotation, FIELD_MANAGER, Label } from '../core/workload/names.ts';
import type { ChildObject, KubeObject } from '../core/workload/objects.ts';
import { isGenuineSnapshot, snapshotOf, type WantedSnapshot } from '../core/content/pins.ts';
import { ApiError, hasStatus } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { resources } from '../kube/resources.ts';
import type { ChildCatalog, Listing } from './child-catalog.ts';

/** The source has moved on since the decision, which has to be made again. */
function outdated(namespace: string, name: string): ApiError {
  return new ApiError('create', { resource: resources.ConfigMap, namespace, name }, 409, 'its source has changed');
}

/** Makes snapshots. Content passes through it, and is never kept. */
export class SnapshotStore {
  private readonly client: Client;
  private readonly catalog: ChildCatalog;
  private readonly making = new Map<string, Promise<void>>();
  /** When each that has been checked was last asked for. A listing is replaced when its object changes, and this goes with it. */
  private readonly checked = new WeakMap<Listing, number>();

  constructor(client: Client, catalog: ChildCatalog) {
    this.client = client;
    this.catalog = catalog;
  }

  /** Resolves once the snapshot exists with the content that its name stands for. All who ask at once share the work. */
  async ensure(wanted: WantedSnapshot): Promise<void> {
    const listing = this.catalog.find({ ...wanted, kind: 'ConfigMap' });
    if (listing && this.checked.has(listing)) {
      this.checked.set(listing, performance.now());
      return;
    }
    const id = childId({ ...wanted, kind: 'ConfigMap' });
    const making =
      this.making.get(id) ?? this.make(wanted, listing !== undefined).finally(() => this.making.delete(id));
    this.making.set(id, making);
    await making;
    if (listing) this.checked.set(listing, performance.now());
  }

  /** By `performance.now()`. */
  lastWantedAt(snapshot: ChildName): number {
    const listing = this.catalog.find(snapshot);
    return this.making.has(childId(snapshot)) ? Infinity : ((listing && this.checked.get(listing)) ?? -Infinity);
  }

  /** The watch answers for all but a snapshot that is brand new, or gone. */
  async exists(namespace: string, name: string, signal: AbortSignal): Promise<boolean> {
    if (this.catalog.find({ kind: 'ConfigMap', namespace, name })?.isSnapshot) return true;
    const found = await this.client.get<KubeObject>({
      resource: resources.ConfigMap,
      namespace,
      name,
      metadataOnly: true,
      signal,
    });
    return found?.metadata?.labels?.[Label.snapshot] !== undefined;
  }

  private async make({ namespace, source, name }: WantedSnapshot, isListed: boolean): Promise<void> {
    const call = { resource: resources.ConfigMap, namespace };
    const isThere = async (): Promise<boolean> => {
      const found = await this.client.get<ChildObject>({ ...call, name });
      if (found && !(isGenuineSnapshot(found) && found.metadata?.annotations?.[Annotation.source] === source))
        throw new ApiError(
          'create',
          { ...call, name },
          422,
          'another ConfigMap has the name of this snapshot. Delete or rename it',
        );
      return found !== undefined;
    };
    if (isListed && (await isThere())) return;
    const live = await this.client.get<ChildObject>({ ...call, name: source });
    const body = live && snapshotOf(live);
    if (body?.metadata?.name !== name) throw outdated(namespace, name);
    await this.client
      .request('create', { ...call, metadataOnly: true, query: { fieldManager: FIELD_MANAGER }, body })
      .catch(async (error: unknown) => {
        // A full quota refuses before the name is looked at.
        if (!hasStatus(error, 403, 409) || !(await isThere())) throw error;
      });
  }
}
