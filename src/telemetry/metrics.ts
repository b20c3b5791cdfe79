import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { phases, waitCauses, type Phase, type WaitCause } from '../core/model/names.ts';
import { workloadLabel, type WorkloadName } from '../core/model/workload.ts';
import type { Rejection } from '../core/state/waiting.ts';
import { listSome } from '../lib/text.ts';

export interface RejectedChild {
  workload: WorkloadName;
  label: string;
  rejection: Rejection;
}

const MAX_REJECTION_SERIES = 100;

/** What is read when Prometheus asks. */
export interface Readout {
  leading: boolean;
  phases: ReadonlyMap<Phase, number>;
  queueDepth: number;
  activeReconciles: number;
  waits: Iterable<{ cause: WaitCause; seconds: number }>;
  rejections: Iterable<RejectedChild>;
  inFlight: number;
  watches: readonly { resource: string; up: boolean }[];
}

/** Every metric. Only one names objects, and it is capped, so the number of series does not grow with the cluster. */
export class Metrics {
  private readonly registry = new Registry();

  readonly rollouts = this.counter('rollouts_total', 'Config rollouts by the step that they reached', ['kind', 'step']);
  readonly writes = this.counter('writes_total', 'Patches to workloads', ['action']);
  readonly admissions = this.counter('admissions_total', 'Admission requests', ['result']);
  readonly apiErrors = this.counter('api_errors_total', 'Failed API requests; code 0 means no answer', [
    'verb',
    'resource',
    'code',
  ]);
  readonly notifications = this.counter('notifications_total', 'Notifications', ['result']);
  readonly snapshotsDeleted = this.counter('snapshots_deleted_total', 'Snapshots that were collected', []);
  readonly changeToWrite = this.histogram(
    'change_to_write_seconds',
    'From seeing a change to starting its rollout',
    [0.01, 0.1, 1, 2.5, 5, 15, 35, 120, 600, 3600],
  );
  readonly admissionTime = this.histogram(
    'admission_duration_seconds',
    'Time to answer an admission request',
    [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 5],
  );
  readonly certificateExpiry = this.gauge(
    'certificate_expiry_timestamp_seconds',
    "When the webhook's certificate expires; 0 without a webhook",
  );
  private readonly workloads = this.gauge('workloads', 'Workloads by phase, on the leader', ['phase']);
  private readonly waiting = this.gauge('waiting_workloads', 'Workloads whose change cannot go out, on the leader', [
    'cause',
  ]);
  private readonly longestWait = this.gauge('longest_wait_seconds', 'The longest of those waits', ['cause']);
  private readonly rejected = this.gauge(
    'rejected_content',
    '1 for each ConfigMap whose live content a workload has rejected, on the leader',
    ['workload_namespace', 'workload', 'configmap', 'keys', 'failure'],
  );
  private readonly inFlight = this.gauge('rollouts_in_flight', 'Config rollouts under way');
  private readonly queueDepth = this.gauge('queue_depth', 'Workloads waiting for a worker');
  private readonly active = this.gauge('reconciles_active', 'Workloads that a worker is busy with');
  private readonly watchUp = this.gauge('watch_up', '1 if every watch of the resource is connected', ['resource']);
  private readonly leader = this.gauge('leader', '1 on the replica that writes');
  private readonly memory = this.gauge('resident_memory_bytes', 'Resident memory of the process');
  private readonly heap = this.gauge('heap_used_bytes', 'JavaScript heap in use');

  readonly contentType = this.registry.contentType;

  render(readout: Readout): Promise<string> {
    for (const phase of phases) this.workloads.set({ phase }, readout.phases.get(phase) ?? 0);
    const waits = [...readout.waits];
    for (const cause of waitCauses) {
      const seconds = waits.filter((wait) => wait.cause === cause).map((wait) => wait.seconds);
      this.waiting.set({ cause }, seconds.length);
      this.longestWait.set(
        { cause },
        seconds.reduce((most, one) => Math.max(most, one), 0),
      );
    }
    this.rejected.reset();
    for (const { workload, label, rejection } of [...readout.rejections].slice(0, MAX_REJECTION_SERIES)) {
      const names = {
        workload_namespace: workload.namespace,
        workload: workloadLabel(workload),
        configmap: label.replace('configmap/', ''),
      };
      this.rejected.set({ ...names, keys: listSome(rejection.keys), failure: rejection.reason.slice(0, 300) }, 1);
    }
    const down = new Set(readout.watches.filter(({ up }) => !up).map(({ resource }) => resource));
    for (const { resource } of readout.watches) this.watchUp.set({ resource }, Number(!down.has(resource)));
    this.inFlight.set(readout.inFlight);
    this.queueDepth.set(readout.queueDepth);
    this.active.set(readout.activeReconciles);
    this.leader.set(Number(readout.leading));
    const { rss, heapUsed } = process.memoryUsage();
    this.memory.set(rss);
    this.heap.set(heapUsed);
    return this.registry.metrics();
  }

  private counter<L extends string>(name: string, help: string, labelNames: L[]): Counter<L> {
    return new Counter({ name: `swell_${name}`, help, labelNames, registers: [this.registry] });
  }

  private gauge<L extends string>(name: string, help: string, labelNames: L[] = []): Gauge<L> {
    return new Gauge({ name: `swell_${name}`, help, labelNames, registers: [this.registry] });
  }

  private histogram(name: string, help: string, buckets: number[]): Histogram {
    return new Histogram({ name: `swell_${name}`, help, buckets, registers: [this.registry] });
  }
}
