import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { WantedChild } from '../cluster/digest-cache.ts';
import { StageTracker } from '../cluster/stage-tracker.ts';
import type { WatchedCluster } from '../cluster/watched-cluster.ts';
import { FIELD_MANAGER, type Phase } from '../core/model/names.ts';
import type { Options } from '../core/policy/options.ts';
import { childrenToRead } from '../core/policy/policy.ts';
import { readRollout } from '../core/state/rollout.ts';
import { hasStatus } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { EventRecorder } from '../kube/events.ts';
import { messageOf } from '../lib/text.ts';
import { WorkQueue } from '../lib/work-queue.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { Announcer } from './announcer.ts';
import { HeldPodDeleter } from './held-pod-deleter.ts';
import type { Notifier } from './notifier.ts';
import { Reconciler } from './reconciler.ts';
import { RolloutLimiter, type Limits } from './rollout-limiter.ts';
import { SnapshotCollector } from './snapshot-collector.ts';
import { Writer } from './writer.ts';

export interface SessionSettings extends Limits {
  options: Options;
  syncPeriod: number;
  dryRun: boolean;
  snapshotGrace: number;
}

export interface SessionParts {
  client: Client;
  cluster: WatchedCluster;
  notifier?: Notifier;
  metrics: Metrics;
  log: Logger;
  isLeader: () => boolean;
  now: () => number;
  uptime: () => number;
}

const WORKERS = 16;
const DRAIN_TIME = 1200;
const MAX_TIMER = 2 ** 31 - 1;

/** Everything that writes. It is made when this replica becomes the leader, and ends when it loses the Lease. */
export class LeaderSession {
  private readonly parts: SessionParts;
  private readonly settings: SessionSettings;
  private readonly abort = new AbortController();
  private readonly queue: WorkQueue;
  private readonly deletions: WorkQueue;
  private readonly reconciler: Reconciler;
  private readonly stages: StageTracker;
  private readonly limiter: RolloutLimiter;
  private readonly recorder?: EventRecorder;
  private resync?: NodeJS.Timeout;

  constructor(parts: SessionParts, settings: SessionSettings) {
    this.parts = parts;
    this.settings = settings;
    const { client, cluster, metrics, notifier, log, now, uptime } = parts;
    const { signal } = this.abort;
    setMaxListeners(0, signal);
    const guard = { permitted: parts.isLeader, signal };
    const wake = (key: string): void => this.queue.add(key);
    const onError = (key: string, error: unknown): void => {
      const level = hasStatus(error, 404, 409) ? 'debug' : hasStatus(error, 403) ? 'error' : 'warn';
      log[level]({ workload: key }, messageOf(error));
    };
    const earlierStarts = [...cluster.managed].flatMap((key) => {
      const owned = cluster.workloads.get(key)?.workload.owned;
      const started = owned && readRollout(owned)?.started;
      return started === undefined ? [] : started - now() + uptime();
    });

    const writer = settings.dryRun ? undefined : new Writer(client, guard);
    this.recorder = settings.dryRun ? undefined : new EventRecorder(client, FIELD_MANAGER, guard, log);
    this.stages = new StageTracker(cluster.index, wake);
    this.limiter = new RolloutLimiter(settings, { inFlight: cluster.inFlight, wake, now: uptime }, earlierStarts);
    const { stages, limiter, recorder } = this;
    const announcer = new Announcer({ log, metrics, recorder, notifier });
    const { options } = settings;
    this.reconciler = new Reconciler({ ...parts, options, stages, limiter, announcer, writer, signal });
    const deleter = writer && new HeldPodDeleter(cluster, writer, announcer, log);
    this.queue = new WorkQueue({ workers: WORKERS, work: this.reconciler.reconcile, onError });
    this.deletions = new WorkQueue({
      workers: 4,
      work: deleter?.deleteHeldPods ?? (() => Promise.resolve(undefined)),
      onError,
    });
  }

  get queueDepth(): number {
    return this.queue.depth;
  }

  get activeReconciles(): number {
    return this.queue.active;
  }

  waits(): ReturnType<Reconciler['waits']> {
    return this.reconciler.waits();
  }

  rejections(): ReturnType<Reconciler['rejections']> {
    return this.reconciler.rejections();
  }

  phaseCounts(): ReadonlyMap<Phase, number> {
    return this.stages.counts();
  }

  async start(): Promise<void> {
    const { cluster, log } = this.parts;
    const touched = (key: string): void => {
      this.stages.touch(key);
      this.queue.add(key);
    };
    const touchAll = (): void => {
      cluster.managed.forEach(touched);
      for (const key of cluster.workloads.keys()) if (cluster.heldPods.of(key).length > 0) this.deletions.add(key);
    };
    cluster.listener = { touched, heldPodsChanged: this.deletions.add };
    touchAll();
    if (this.settings.syncPeriod > 0)
      this.resync = setInterval(touchAll, Math.min(this.settings.syncPeriod, MAX_TIMER));
    this.deletions.start();
    await this.preload().catch((error: unknown) => {
      if (!this.abort.signal.aborted) log.warn(`reading children one by one, since ${messageOf(error)}`);
    });
    this.queue.start();
    const { options, dryRun, snapshotGrace } = this.settings;
    const guard = { permitted: this.parts.isLeader, signal: this.abort.signal };
    if (options.pinning && !dryRun) await new SnapshotCollector(this.parts, snapshotGrace, guard).run();
  }

  /** A graceful end lets writes that are under way finish, and their Events go out, for a moment. */
  async end(graceful: boolean): Promise<void> {
    this.parts.cluster.listener = undefined;
    clearInterval(this.resync);
    const drained = Promise.all([this.queue.stop(), this.deletions.stop()]);
    if (graceful) await Promise.race([drained.then(() => this.recorder?.flush()), sleep(DRAIN_TIME)]);
    this.abort.abort();
    await drained;
    this.limiter.stop();
  }

  /** Asked for together, many children of one namespace take one list instead of a request each. */
  private async preload(): Promise<void> {
    const { cluster } = this.parts;
    const wanted: WantedChild[] = [];
    for (const key of cluster.managed) {
      const workload = cluster.workloads.get(key)?.workload;
      if (!workload) continue;
      for (const { id, kind, namespace, name } of childrenToRead(cluster.policyOf(workload)))
        wanted.push({ id, kind, namespace, name });
    }
    await cluster.digests.read(wanted, -Infinity, -Infinity, this.abort.signal);
  }
}
