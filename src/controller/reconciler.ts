import type { Logger } from 'pino';
import { findStuckPods } from '../cluster/stuck-pods.ts';
import type { Change, Decision } from '../core/decision.ts';
import { isHeld, releaseNotices } from '../core/hold.ts';
import type { Marks } from '../core/marks.ts';
import type { Notice } from '../core/names.ts';
import type { WorkloadObject } from '../core/objects.ts';
import { readRollout } from '../core/rollout-state.ts';
import { stuckFrom } from '../core/stuck-pods.ts';
import { messageOf } from '../core/text.ts';
import type { Workload } from '../core/workload.ts';
import { hasStatus } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import type { Announcer } from './announcer.ts';
import { Assessor, type AssessorParts, type Recall } from './assessor.ts';
import type { Writer } from './writer.ts';

export interface ReconcilerParts extends AssessorParts {
  client: Client;
  /** Unset in a dry run. */
  writer?: Writer;
  announcer: Announcer;
  metrics: Metrics;
  log: Logger;
}

interface Memory extends Recall {
  uid: string;
  held?: boolean;
  /** In a dry run: what would have been written, so that later changes are judged as a real run would judge them. */
  pretended?: Marks;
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
  private readonly assessor: Assessor;
  private readonly memories = new Map<string, Memory>();

  constructor(parts: ReconcilerParts) {
    this.parts = parts;
    this.assessor = new Assessor(parts);
  }

  /** Gives the time after which to look again, if nothing happens before. */
  readonly reconcile = async (key: string): Promise<number | undefined> => {
    const { cluster, board, turnstile, announcer, writer, now } = this.parts;
    const cached = cluster.managed.has(key) ? cluster.workloads.get(key) : undefined;
    const known = this.memories.get(key);
    // The webhook releases too, in a write that was being made anyway, but only the reconciler emits Events.
    const latest = cluster.workloads.get(key)?.workload;
    if (known?.held && latest?.uid === known.uid && !isHeld(latest.marks)) {
      known.held = false;
      for (const notice of releaseNotices(latest)) announcer.announce(latest, notice);
    }
    if (!cached) {
      this.memories.delete(key);
      announcer.forget(key);
      turnstile.leave(key, false);
      board.remove(key);
      return undefined;
    }

    const ticket = board.ticket(key);
    const memory: Memory = known?.uid === cached.workload.uid ? known : { uid: cached.workload.uid };
    this.memories.set(key, memory);
    const workload = memory.pretended ? { ...cached.workload, marks: memory.pretended } : cached.workload;
    memory.held = isHeld(workload.marks);

    let decision: Decision | undefined;
    try {
      const assessment = await this.assessor.assess(key, { ...cached, workload }, memory);
      ({ decision } = assessment);
      if (decision.change) {
        await this.carryOut(key, workload, decision, decision.change, memory);
        if (decision.change.action === 'roll') memory.earlier = assessment.children;
      } else if (workload.schedulerOwnership && writer) await this.write(workload, writer.disownScheduler(workload));
    } catch (error) {
      // It keeps its turn after a conflict, which is retried at once, and after a write that may have gone through.
      if (!decision || !hasStatus(error, 0, 409)) turnstile.leave(key, false);
      if (decision?.change) this.reportFailedWrite(key, workload, decision, error, ticket);
      throw error;
    }
    board.report(key, decision.phase, ticket);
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
    const { writer, turnstile, announcer, metrics, log, now } = this.parts;
    const { action, marks, events } = change;
    if (writer) {
      await this.write(workload, writer.mark(workload, marks));
      metrics.writes.inc({ action });
      if (action === 'roll') metrics.changeToWrite.observe((now() - (decision.history.due?.since ?? now())) / 1000);
      log[action === 'record' || action === 'forget' ? 'info' : 'debug'](
        { workload: key, action },
        'patched the workload',
      );
      for (const event of events) announcer.announce(workload, event);
    } else {
      memory.pretended = { ...marks, rollout: undefined };
      log.info({ workload: key, action, dryRun: true }, `${wouldDo[action]}: ${decision.reason}`);
    }
    memory.held = isHeld(marks);
    memory.history = change.history ?? memory.history;
    if (action === 'roll') turnstile.leave(key, true);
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
    this.parts.board.report(
      key,
      action === 'roll' ? 'Pending' : action === 'release' ? 'Held' : decision.phase,
      ticket,
    );
    if (!hasStatus(error, 400, 403, 413, 422)) return;
    const refusal: Notice = { reason: 'WriteFailed', message: `swell will keep trying, but ${messageOf(error)}` };
    this.parts.announcer.update(workload, [...decision.notices, refusal]);
  }
}

function isUnfinished({ marks }: Workload): boolean {
  const rollout = readRollout(marks);
  return rollout !== undefined && rollout.outcome !== 'complete';
}
