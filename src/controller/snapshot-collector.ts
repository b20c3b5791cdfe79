import type { Logger } from 'pino';
import { fullQuota } from '../cluster/configmap-quota.ts';
import { snapshotDeletion, spareSnapshots } from '../cluster/snapshot-use.ts';
import type { WatchedCluster } from '../cluster/watched-cluster.ts';
import { childId } from '../core/workload/child.ts';
import type { KubeObject } from '../core/workload/objects.ts';
import { tolerate } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { listEach } from '../kube/list.ts';
import { resources } from '../kube/resources.ts';
import { pause } from '../lib/pause.ts';
import { messageOf } from '../lib/text.ts';
import { parseTime } from '../lib/time.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import type { WriteGuard } from './writer.ts';

export interface CollectorParts {
  client: Client;
  cluster: WatchedCluster;
  metrics: Metrics;
  log: Logger;
  now: () => number;
  uptime: () => number;
}

const MIN_PAUSE = 1000;
const MAX_PAUSE = 3_600_000;
/** A quota may be made or lowered while no ConfigMap changes. */
const QUOTA_RECHECK = 300_000;
/** The share of a full quota that is freed. */
const ROOM = 0.1;
/** A snapshot is made before the write that names it, and that write may still be on its way for this long. */
const WRITE_TIME = 60_000;

/** The last look at a namespace's quota. */
interface QuotaCheck {
  /** Changes when a ConfigMap comes or goes, or a template stops naming a snapshot. */
  contents: string;
  at: number;
  again: number;
}

/**
 * Deletes the snapshots that nothing has named for a grace period. A new leader starts that period again.
 * Where the quota on ConfigMaps is full, those that only old revisions name go too.
 */
export class SnapshotCollector {
  private readonly parts: CollectorParts;
  private readonly grace: number;
  private readonly guard: Required<WriteGuard>;
  /** By namespace and then by name, since when each has been seen unused. */
  private unusedSince = new Map<string, Map<string, number>>();
  private quotaChecks = new Map<string, QuotaCheck>();

  constructor(parts: CollectorParts, grace: number, guard: Required<WriteGuard>) {
    this.parts = parts;
    this.grace = grace;
    this.guard = guard;
  }

  async run(): Promise<void> {
    await Promise.all([this.keepCollecting(), this.keepMakingRoom()]);
  }

  private async keepCollecting(): Promise<void> {
    const { signal } = this.guard;
    while (!signal.aborted) {
      const before = this.unusedSince;
      this.unusedSince = new Map();
      for (const [namespace, names] of this.candidates()) {
        await this.collect(namespace, names, before.get(namespace)).catch(this.warnIn(namespace));
      }
      await pause(Math.min(MAX_PAUSE, Math.max(MIN_PAUSE, this.grace / 2)), signal);
    }
  }

  /** It looks as soon as a ConfigMap has been created, so that there is room again before anyone is refused. */
  private async keepMakingRoom(): Promise<void> {
    const { cluster, uptime } = this.parts;
    const { signal } = this.guard;
    while (!signal.aborted) {
      const before = this.quotaChecks;
      this.quotaChecks = new Map();
      for (const [namespace, names] of this.candidates()) {
        const contents = [cluster.catalog.contentsOf('ConfigMap', namespace)?.size, names.length, names.at(-1)].join();
        const hasRefused = cluster.snapshots.overQuota.delete(namespace);
        const last = before.get(namespace);
        const isSame = last?.contents === contents;
        if (isSame && !hasRefused && uptime() < last.at + last.again) {
          this.quotaChecks.set(namespace, last);
          continue;
        }
        const hasRoom = await this.makeRoom(namespace, names).catch(this.warnIn(namespace));
        // The pods of an old revision may still be on their way out.
        const again = hasRoom ? QUOTA_RECHECK : Math.min(QUOTA_RECHECK, isSame ? last.again * 2 : MIN_PAUSE);
        this.quotaChecks.set(namespace, { contents, at: uptime(), again });
      }
      await pause(MIN_PAUSE, signal);
    }
  }

  private warnIn(namespace: string): (error: unknown) => undefined {
    return (error) => {
      if (!this.guard.signal.aborted)
        this.parts.log.warn({ namespace }, `keeping the snapshots for now: ${messageOf(error)}`);
    };
  }

  /** What the cache shows to be in use takes no request. */
  private candidates(): Map<string, string[]> {
    const { catalog, index, scope } = this.parts.cluster;
    const candidates = new Map<string, string[]>();
    for (const { namespace, name } of catalog.snapshots()) {
      if (!scope.watches(namespace) || index.readersOf(childId({ kind: 'ConfigMap', namespace, name })).size > 0)
        continue;
      const names = candidates.get(namespace) ?? [];
      names.push(name);
      candidates.set(namespace, names);
    }
    return candidates;
  }

  private async collect(
    namespace: string,
    names: readonly string[],
    before?: ReadonlyMap<string, number>,
  ): Promise<void> {
    const { client, cluster, uptime } = this.parts;
    const began = uptime();
    const spare = await spareSnapshots(client, { namespace, signal: this.guard.signal }, cluster.kinds, names);
    const unused = spare.filter(({ hasOldRevision }) => !hasOldRevision);
    const since = new Map(unused.map(({ name }) => [name, before?.get(name) ?? began]));
    this.unusedSince.set(namespace, since);
    for (const [name, time] of since)
      if (before?.has(name) && began - time >= this.grace)
        await this.delete(namespace, name, began - this.grace, 'deleted a snapshot that nothing uses');
  }

  /** Gives whether another ConfigMap fits now. */
  private async makeRoom(namespace: string, names: readonly string[]): Promise<boolean> {
    const { client, cluster, uptime } = this.parts;
    const scope = { namespace, signal: this.guard.signal };
    const limit = await fullQuota(client, { ...scope, ...this.guard, name: names.at(-1) ?? '' });
    if (limit === undefined) return true;

    // The quota's own count lags behind a deletion, and going by it would delete too many.
    const began = uptime();
    const all: { name: string; createdAt: number; version: number }[] = [];
    await listEach<KubeObject>(
      client,
      { ...scope, resource: resources.ConfigMap, metadataOnly: true },
      ({ metadata }) =>
        all.push({
          name: metadata?.name ?? '',
          createdAt: parseTime(metadata?.creationTimestamp) ?? 0,
          version: Number(metadata?.resourceVersion),
        }),
    );
    let count = all.length;
    if (count < limit) return true;
    const spare = new Map((await spareSnapshots(client, scope, cluster.kinds, names)).map((one) => [one.name, one]));
    for (const { name, createdAt } of all.sort((a, b) => a.createdAt - b.createdAt || a.version - b.version)) {
      if (count <= limit - Math.ceil(limit * ROOM)) break;
      const one = spare.get(name);
      if (!one || (!one.hasOldRevision && this.parts.now() - createdAt < WRITE_TIME)) continue;
      if (await this.delete(namespace, name, began, 'deleted an old snapshot, since the quota on ConfigMaps is full'))
        count--;
    }
    return count < limit;
  }

  /** Gives whether it did. It keeps a snapshot that has been asked for since `unwantedSince`. */
  private async delete(namespace: string, name: string, unwantedSince: number, message: string): Promise<boolean> {
    const { client, cluster, metrics, log } = this.parts;
    const deletion = await snapshotDeletion(client, { namespace, name, signal: this.guard.signal });
    // A rollout may have come back to this content while the lists were being read.
    const child = { kind: 'ConfigMap' as const, namespace, name };
    const isWantedAgain =
      cluster.index.readersOf(childId(child)).size > 0 || cluster.snapshots.lastWantedAt(child) >= unwantedSince;
    if (!deletion || isWantedAgain) return false;
    if (!(await client.request('delete', { ...deletion, ...this.guard }).catch(tolerate(404, 409)))) return false;
    metrics.snapshotsDeleted.inc();
    log.info({ namespace, snapshot: name }, message);
    return true;
  }
}
