import type { Logger } from 'pino';
import { findStuckPods } from '../cluster/stuck-pods.ts';
import type { Change, Decision } from '../core/decide/decision.ts';
import { isHeld, releaseNotices } from '../core/decide/hold.ts';
import { stuckFrom } from '../core/decide/stuck-pods.ts';
import type { Notice } from '../core/model/names.ts';
import type { WorkloadObject } from '../core/model/objects.ts';
import type { OwnedFields } from '../core/model/owned-fields.ts';
import type { Workload } from '../core/model/workload.ts';
import { readRollout } from '../core/state/rollout.ts';
import { hasStatus } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { messageOf } from '../lib/text.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import type { Announcer } from './announcer.ts';
import { DecisionLoader, type LoaderMemory, type LoaderParts } from './decision-loader.ts';
import type { Writer } from './writer.ts';

export interface ReconcilerParts extends LoaderParts {
  client: Client;
  /** Unset in a dry run. */
  writer?: Writer;
  announcer: Announcer;
  metrics: Metrics;
  log: Logger;
}

interface Memory extends LoaderMemory {
  uid: string;
  held?: boolean;
  /** In a dry run: what would have been written, so that later changes are judged as a real run would judge them. */
  pretended?: OwnedFields;
}

const wouldDo: Record<Change['action'], string> = {
  roll: 'would roll',
  record: 'would write the record alone',
  release: 'would release the hold',
  forget: "would remove swell's annotations",
  track: "would note the rollout's progress",
  hold: 'would hold',
  stamp: 'would stamp',
};

/** Takes one workload's key, decides, and carries the decision out. */
export class Reconciler {
  private readonly parts: ReconcilerParts;
  private readonly loader: DecisionLoader;
  private readonly memories = new Map<string, Memory>();

  constructor(parts: ReconcilerParts) {
    this.parts = parts;
    this.loader = new DecisionLoader(parts);
  }

  /** Gives the time after which to look again, if nothing happens before. */
  readonly reconcile = async (key: string): Promise<number | undefined> => {
    const { cluster, stages, limiter, announcer, writer, now } = this.parts;
    const cached = cluster.managed.has(key) ? cluster.workloads.get(key) : undefined;
    const known = this.memories.get(key);
    // The webhook releases too, in a write that was being made anyway, but only the reconciler emits Events.
    const latest = cluster.workloads.get(key)?.workload;
    if (known?.held && latest?.uid === known.uid && !isHeld(latest.owned)) {
      known.held = false;
      for (const notice of releaseNotices(latest)) announcer.announce(latest, notice);
    }
    if (!cached) {
      this.memories.delete(key);
      announcer.forget(key);
      limiter.leave(key, false);
      stages.remove(key);
      return undefined;
    }

    const ticket = stages.ticket(key);
    const memory: Memory = known?.uid === cached.workload.uid ? known : { uid: cached.workload.uid };
    this.memories.set(key, memory);
    const workload = memory.pretended ? { ...cached.workload, owned: memory.pretended } : cached.workload;
    memory.held = isHeld(workload.owned);

    let decision: Decision | undefined;
    try {
      const loaded = await this.loader.load(key, { ...cached, workload }, memory);
      ({ decision } = loaded);
      if (decision.change) {
        await this.carryOut(key, workload, decision, decision.change, memory);
        if (decision.change.action === 'roll') memory.earlier = loaded.children;
      } else if (workload.schedulerOwnership && writer) await this.write(workload, writer.disownScheduler(workload));
    } catch (error) {
      // It keeps its turn after a conflict, which is retried at once, and after a write that may have gone through.
      if (!decision || !hasStatus(error, 0, 409)) limiter.leave(key, false);
      if (decision?.change) this.reportFailedWrite(key, workload, decision, error, ticket);
      throw error;
    }
    stages.report(key, decision.phase, ticket);
    const stuckAt = decision.change?.action !== 'roll' && isUnfinished(workload) ? stuckFrom(workload) : Infinity;
    const lookNow = stuckAt <= now();
    const stuck = lookNow ? await findStuckPods(this.parts.client, workload, this.parts.signal) : [];
    announcer.update(workload, [...decision.notices, ...stuck]);
    // A pretended write brings no event from the watch.
    if (decision.change && !writer) return 0;
    const recheckAt = Math.min(decision.recheckAt ?? Infinity, lookNow ? Infinity : stuckAt);
    return recheckAt === Infinity ? undefined : recheckAt - now();
  };

  private async carryOut(
    key: string,
    workload: Workload,
    decision: Decision,
    change: Change,
    memory: Memory,
  ): Promise<void> {
    const { writer, limiter, announcer, metrics, log, now } = this.parts;
    const { action, owned, events } = change;
    if (writer) {
      await this.write(workload, writer.setFields(workload, owned));
      metrics.writes.inc({ action });
      if (action === 'roll') metrics.changeToWrite.observe((now() - (decision.history.due?.since ?? now())) / 1000);
      log[action === 'record' || action === 'forget' ? 'info' : 'debug'](
        { workload: key, action },
        'patched the workload',
      );
      for (const event of events) announcer.announce(workload, event);
    } else {
      memory.pretended = { ...owned, rollout: undefined };
      log.info({ workload: key, action, dryRun: true }, `${wouldDo[action]}: ${decision.reason}`);
    }
    memory.held = isHeld(owned);
    memory.history = change.history ?? memory.history;
    if (action === 'roll') limiter.leave(key, true);
  }

  /** The cache takes the answer at once, so that no decision is made on the workload as it was before. */
  private async write(workload: Workload, request: Promise<WorkloadObject>): Promise<void> {
    const { cluster, writer } = this.parts;
    try {
      cluster.workloads.update(workload.kind, await request);
    } catch (error) {
      const current = hasStatus(error, 409) ? await writer?.read(workload) : undefined;
      if (current) cluster.workloads.update(workload.kind, current);
      throw error;
    }
  }

  private reportFailedWrite(key: string, workload: Workload, decision: Decision, error: unknown, ticket: number): void {
    const action = decision.change?.action;
    this.parts.stages.report(
      key,
      action === 'roll' ? 'Pending' : action === 'release' ? 'Held' : decision.phase,
      ticket,
    );
    if (!hasStatus(error, 400, 403, 413, 422)) return;
    const refusal: Notice = { reason: 'WriteFailed', message: `swell will keep trying, but ${messageOf(error)}` };
    this.parts.announcer.update(workload, [...decision.notices, refusal]);
  }
}

function isUnfinished({ owned }: Workload): boolean {
  const rollout = readRollout(owned);
  return rollout !== undefined && rollout.outcome !== 'complete';
}
