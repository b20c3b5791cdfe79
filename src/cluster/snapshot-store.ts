import { childId, digestChild, type ChildDigest, type ChildName } from '../core/workload/child.ts';
import { Annotation, FIELD_MANAGER, Label } from '../core/workload/names.ts';
import type { ChildObject, KubeObject } from '../core/workload/objects.ts';
import { isGenuineSnapshot, snapshotName, snapshotOf, type WantedSnapshot } from '../core/content/pins.ts';
import { ApiError, hasStatus, REFUSALS } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { resources } from '../kube/resources.ts';
import { FairLimit } from '../lib/fair-queue.ts';
import type { ChildCatalog, Listing } from './child-catalog.ts';
import { exceededQuota } from './configmap-quota.ts';

/** A source as it has just been read. */
interface Offer {
  version: string;
  /** Unset if too much is held already. The source is then read again when its turn comes. */
  snapshot?: ChildObject;
  length: number;
}

/** In characters of content, over all offers. */
const MAX_HELD = 32 * 1024 * 1024;
const LABEL_ADVICE =
  'If a policy requires labels on a ConfigMap, name them in --snapshot-labels (the chart value pinning.snapshotLabels), and put them on';

function idOf({ namespace, name }: Omit<WantedSnapshot, 'source'>): string {
  return childId({ kind: 'ConfigMap', namespace, name });
}

function lengthOf({ data, binaryData }: ChildObject): number {
  return Object.entries({ ...data, ...binaryData }).reduce(
    (sum, [key, value]) => sum + key.length + (value?.length ?? 0),
    0,
  );
}

/** The source has moved on since the decision, which has to be made again. */
function outdated(namespace: string, name: string): ApiError {
  return new ApiError('create', { resource: resources.ConfigMap, namespace, name }, 409, 'its source has changed');
}

/** Makes snapshots. Content is held only until its snapshot is made. */
export class SnapshotStore {
  private readonly client: Client;
  private readonly catalog: ChildCatalog;
  private readonly labelKeys: readonly string[];
  /** Namespaces take turns, which bounds the memory that the requests take. */
  private readonly turns = new FairLimit({ shared: () => 8, most: 16 });
  private readonly offers = new Map<string, Offer>();
  private held = 0;
  private readonly making = new Map<string, Promise<void>>();
  /** When each that has been checked was last asked for. A listing is replaced when its object changes, and this goes with it. */
  private readonly checked = new WeakMap<Listing, number>();
  /** The namespaces in which a quota has refused a snapshot. The collector takes them out. */
  readonly overQuota = new Set<string>();

  constructor(client: Client, catalog: ChildCatalog, labelKeys: readonly string[]) {
    this.client = client;
    this.catalog = catalog;
    this.labelKeys = labelKeys;
  }

  /** Saves `ensure` from reading this ConfigMap again. Gives the function to call once it is no longer going to be asked. */
  offer(source: ChildObject, digest: ChildDigest): () => void {
    const { namespace = '', name = '' } = source.metadata ?? {};
    const id = idOf({ namespace, name: snapshotName(name, digest) });
    if (!this.offers.has(id)) {
      const length = lengthOf(source);
      const snapshot = this.held + length <= MAX_HELD ? snapshotOf(source, digest, this.labelKeys) : undefined;
      this.offers.set(id, { version: digest.version, snapshot, length: snapshot ? length : 0 });
      if (snapshot) this.held += length;
    }
    return () => this.dropOffer(id);
  }

  /** Whether it is being made, from content that is known to be right. */
  isOnItsWay(wanted: WantedSnapshot): boolean {
    const offer = this.offers.get(idOf(wanted));
    if (!offer || !this.making.has(idOf(wanted))) return false;
    const source = this.catalog.find({ kind: 'ConfigMap', namespace: wanted.namespace, name: wanted.source });
    return offer.snapshot !== undefined || source?.version === offer.version;
  }

  /** Resolves once the snapshot exists with the content that its name stands for. All who ask at once share the work. */
  async ensure(wanted: WantedSnapshot): Promise<void> {
    const listing = this.catalog.find({ ...wanted, kind: 'ConfigMap' });
    if (listing && this.checked.has(listing)) {
      this.checked.set(listing, performance.now());
      return;
    }
    const id = idOf(wanted);
    const making =
      this.making.get(id) ??
      this.turns
        .run(wanted.namespace, () => this.make(wanted))
        .finally(() => {
          this.making.delete(id);
          this.dropOffer(id);
        });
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

  private dropOffer(id: string): void {
    if (this.making.has(id)) return;
    this.held -= this.offers.get(id)?.length ?? 0;
    this.offers.delete(id);
  }

  /** Nothing if the source no longer has that content. */
  private async readSource({ namespace, source, name }: WantedSnapshot): Promise<ChildObject | undefined> {
    const live = await this.client.get<ChildObject>({ resource: resources.ConfigMap, namespace, name: source });
    if (!live) return undefined;
    const digest = digestChild('ConfigMap', live);
    if (snapshotName(source, digest) !== name) return undefined;
    // From here on the content is known to be right. `ensure` drops the offer.
    this.offer(live, digest);
    return snapshotOf(live, digest, this.labelKeys);
  }

  private async make(wanted: WantedSnapshot): Promise<void> {
    const { namespace, source, name } = wanted;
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
    if (this.catalog.find({ kind: 'ConfigMap', namespace, name }) && (await isThere())) return;
    const body = this.offers.get(idOf(wanted))?.snapshot ?? (await this.readSource(wanted));
    if (!body) throw outdated(namespace, name);
    await this.client
      .request('create', { ...call, metadataOnly: true, query: { fieldManager: FIELD_MANAGER }, body })
      .catch(async (error: unknown) => {
        // A policy or a full quota refuses before the name is looked at.
        if (hasStatus(error, 409, ...REFUSALS) && (await isThere())) return;
        if (exceededQuota(error) !== undefined) this.overQuota.add(namespace);
        else if (error instanceof ApiError && REFUSALS.includes(error.status))
          error.message = `${error.message.replace(/[.\s]+$/, '')}. ${LABEL_ADVICE} configmap/${source}`;
        throw error;
      });
  }
}
