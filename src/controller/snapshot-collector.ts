import type { Logger } from 'pino';
import { snapshotDeletion, unusedSnapshots } from '../cluster/snapshot-use.ts';
import type { WatchedCluster } from '../cluster/watched-cluster.ts';
import { childId } from '../core/workload/child.ts';
import { tolerate } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { pause } from '../lib/pause.ts';
import { messageOf } from '../lib/text.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import type { WriteGuard } from './writer.ts';

export interface CollectorParts {
  client: Client;
  cluster: WatchedCluster;
  metrics: Metrics;
  log: Logger;
  uptime: () => number;
}

const MIN_PAUSE = 1000;
const MAX_PAUSE = 3_600_000;

/** Deletes the snapshots that nothing has named for a grace period. A new leader starts that period again. */
export class SnapshotCollector {
  private readonly parts: CollectorParts;
  private readonly grace: number;
  private readonly guard: Required<WriteGuard>;
  /** By namespace and then by name, since when each has been seen unused. */
  private unusedSince = new Map<string, Map<string, number>>();

  constructor(parts: CollectorParts, grace: number, guard: Required<WriteGuard>) {
    this.parts = parts;
    this.grace = grace;
    this.guard = guard;
  }

  async run(): Promise<void> {
    const { signal } = this.guard;
    while (!signal.aborted) {
      const before = this.unusedSince;
      this.unusedSince = new Map();
      for (const [namespace, names] of this.candidates()) {
        await this.collect(namespace, names, before.get(namespace)).catch((error: unknown) => {
          if (!signal.aborted) this.parts.log.warn({ namespace }, `keeping the snapshots for now: ${messageOf(error)}`);
        });
      }
      await pause(Math.min(MAX_PAUSE, Math.max(MIN_PAUSE, this.grace / 2)), signal);
    }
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
    const { client, cluster, metrics, log, uptime } = this.parts;
    const scope = { namespace, signal: this.guard.signal };
    const began = uptime();
    const unused = await unusedSnapshots(client, scope, cluster.kinds, names);
    const since = new Map([...unused].map((name) => [name, before?.get(name) ?? began]));
    this.unusedSince.set(namespace, since);
    for (const [name, time] of since) {
      const deletion =
        before?.has(name) && began - time >= this.grace && (await snapshotDeletion(client, { ...scope, name }));
      // A rollout may have come back to this content while the lists were being read.
      if (!deletion || this.isWantedAgain(namespace, name, began)) continue;
      if (!(await client.request('delete', { ...deletion, ...this.guard }).catch(tolerate(404, 409)))) continue;
      metrics.snapshotsDeleted.inc();
      log.info({ namespace, snapshot: name }, 'deleted a snapshot that nothing uses');
    }
  }

  private isWantedAgain(namespace: string, name: string, since: number): boolean {
    const { index, snapshots } = this.parts.cluster;
    const child = { kind: 'ConfigMap' as const, namespace, name };
    return index.readersOf(childId(child)).size > 0 || snapshots.lastWantedAt(child) >= since - this.grace;
  }
}
