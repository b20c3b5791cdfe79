import type { Logger } from 'pino';
import { LimitError } from '../cluster/digest-budget.ts';
import type { Decided } from '../cluster/evidence.ts';
import { isNote, type Change, type Decision } from '../core/decide/decision.ts';
import { isHeld, releaseNotices } from '../core/decide/hold.ts';
import type { Notice, WaitCause } from '../core/workload/names.ts';
import type { WorkloadObject } from '../core/workload/objects.ts';
import type { OwnedFields } from '../core/workload/owned-fields.ts';
import type { Workload } from '../core/workload/workload.ts';
import type { WantedSnapshot } from '../core/content/pins.ts';
import { readWaiting, waitingFor, writeWaiting, type Waiting } from '../core/state/waiting.ts';
import { hasStatus } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { messageOf, printable } from '../lib/text.ts';
import type { Metrics, WorkloadStanding } from '../telemetry/metrics.ts';
import type { Announcer } from './announcer.ts';
import { DecisionLoader, type LoaderMemory, type LoaderParts } from './decision-loader.ts';
import { checkNote, safetyAfter, WRITES_RESTART_PODS, type NoteSafety } from './note-guard.ts';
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
  notes?: NoteSafety;
  /** By `uptime`, since when this leader has seen it Failed or RolledBack. */
  failingSince?: number;
  rejected?: Waiting['rejected'];
  /** What keeps a due change from going out, and since when by `uptime`. */
  wait?: { cause: WaitCause; since: number };
  /** The reconciles in a row that have failed, and what the first of them said. */
  failures?: { count: number; notice?: Notice };
}

const wouldDo: Record<Change['action'], string> = {
  roll: 'would roll',
  rollback: 'would roll back',
  record: 'would write the record alone',
  release: 'would release the hold',
  forget: "would remove swell's annotations",
  track: "would note the rollout's progress",
  hold: 'would hold',
  stamp: 'would stamp',
};

const failureReasons = { limit: 'LeftAlone', write: 'WriteFailed', read: 'ReadFailed' } as const;

/** One failure may be a lost connection. This many in a row are worth telling the owner. */
const PERSISTENT_FAILURES = 2;
const RETRY_PAST_LIMIT = 600_000;

/** Takes one workload's key, decides, and carries the decision out. */
export class Reconciler {
  private readonly parts: ReconcilerParts;
  private readonly loader: DecisionLoader;
  private readonly memories = new Map<string, Memory>();

  constructor(parts: ReconcilerParts) {
    this.parts = parts;
    this.loader = new DecisionLoader(parts);
  }

  troubleOf(key: string): Omit<WorkloadStanding, 'key' | 'phase'> {
    const { wait, failingSince, rejected } = this.memories.get(key) ?? {};
    const ageOf = (since: number): number => (this.parts.uptime() - since) / 1000;
    return {
      wait: wait && { cause: wait.cause, seconds: ageOf(wait.since) },
      failingFor: failingSince && ageOf(failingSince),
      rejected,
    };
  }

  /** Gives the time after which to look again, if nothing happens before. */
  readonly reconcile = async (key: string): Promise<number | undefined> => {
    const { cluster, stages, limiter, announcer, writer } = this.parts;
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

    let loaded: Decided | undefined;
    try {
      loaded = await this.loader.load(key, { ...cached, workload }, memory);
      const { change, snapshots = [], deletions = [] } = loaded.decision;
      if (writer) await this.makeSnapshots(snapshots, memory);
      if (change) await this.carryOut(key, loaded, change, memory);
      else if (workload.schedulerOwnership && writer && memory.notes !== 'unsafe')
        await this.write(workload, writer.disownScheduler(workload));
      for (const pod of deletions)
        if (await writer?.deletePod(workload.namespace, pod))
          this.parts.log.info({ workload: key, pod: pod.name }, 'deleted an unready pod of the rejected revision');
    } catch (error) {
      // It keeps its turn after a conflict, which is retried at once, and after a write that may have gone through.
      if (!loaded || !hasStatus(error, 0, 409)) limiter.leave(key, false);
      await this.reportFailure(key, workload, loaded?.decision, error, memory, ticket);
      if (error instanceof LimitError) return RETRY_PAST_LIMIT;
      throw error;
    }
    const { decision, situation } = loaded;
    // A short wait between two tries does not mean that the write works again.
    if (!decision.wait || readWaiting(workload.owned).for !== 'write') {
      memory.failures = undefined;
      this.noteWait(memory, workload, decision.wait?.cause);
    }
    memory.rejected = decision.waiting?.rejected?.size ? decision.waiting.rejected : undefined;
    const isFailing = decision.phase === 'Failed' || decision.phase === 'RolledBack';
    memory.failingSince = isFailing ? (memory.failingSince ?? this.parts.uptime()) : undefined;
    stages.report(key, decision.phase, decision.standing, ticket);
    const failing = memory.failures?.notice;
    announcer.update(workload, [
      ...decision.notices,
      ...(failing ? [failing] : []),
      ...(memory.notes === 'unsafe' ? [WRITES_RESTART_PODS] : []),
    ]);
    // A pretended write brings no event from the watch.
    if (decision.change && !writer) return 0;
    return (decision.recheckAt ?? Infinity) === Infinity ? undefined : (decision.recheckAt ?? 0) - situation.now;
  };

  /** A snapshot exists before anything names it. */
  private async makeSnapshots(snapshots: readonly WantedSnapshot[], memory: Memory): Promise<void> {
    const refused = memory.unavailable ?? [];
    for (const snapshot of snapshots) {
      await this.parts.cluster.snapshots.ensure(snapshot).catch((error: unknown) => {
        if (hasStatus(error, 403, 422)) memory.unavailable = new Set([...refused, snapshot.name]);
        throw error;
      });
    }
    memory.unavailable = undefined;
  }

  private async carryOut(key: string, { decision, situation }: Decided, change: Change, memory: Memory): Promise<void> {
    const { cluster, writer, limiter, announcer, metrics, log, uptime } = this.parts;
    const { workload } = situation;
    const { action, owned, events } = change;
    if (writer && isNote(change))
      memory.notes = await this.refreshOnConflict(workload, checkNote(writer, workload, owned, memory.notes));
    if (!writer) {
      memory.pretended = { ...owned, rollout: undefined };
      log[action === 'track' ? 'debug' : 'info'](
        { workload: key, action, dryRun: true },
        `${wouldDo[action]}: ${decision.reason}`,
      );
    } else if (isNote(change) && memory.notes === 'unsafe') cluster.workloads.keepUnwritten(key, owned);
    else {
      // A rollout whose end could not be noted would look unfinished to every later leader.
      const stored = memory.notes === 'unsafe' ? { ...owned, rollout: undefined } : owned;
      const written = await this.write(workload, writer.setFields(workload, stored));
      if (stored !== owned) cluster.workloads.keepUnwritten(key, owned);
      memory.notes = safetyAfter(workload, change, written, memory.notes);
      metrics.writes.inc({ action });
      if (action === 'roll')
        metrics.changeToWrite.observe((uptime() - (decision.history.due?.since ?? uptime())) / 1000);
      log[action === 'record' || action === 'forget' ? 'info' : 'debug'](
        { workload: key, action },
        'patched the workload',
      );
    }
    if (writer) for (const event of events) announcer.announce(workload, event);
    memory.held = isHeld(owned);
    memory.history = change.history ?? memory.history;
    if (action !== 'roll') return;
    memory.earlier = situation.children;
    limiter.leave(key, true);
  }

  /** The cache takes the answer at once, so that no decision is made on the workload as it was before. */
  private async write(workload: Workload, request: Promise<WorkloadObject>): Promise<WorkloadObject> {
    const written = await this.refreshOnConflict(workload, request);
    this.parts.cluster.workloads.update(workload.kind, written);
    return written;
  }

  private refreshOnConflict<T>(workload: Workload, request: Promise<T>): Promise<T> {
    return request.catch(async (error: unknown) => {
      const current = hasStatus(error, 409) ? await this.parts.writer?.read(workload) : undefined;
      if (current) this.parts.cluster.workloads.update(workload.kind, current);
      throw error;
    });
  }

  /** A wait that is written on the workload is as old as it says there, whoever led then. */
  private noteWait(memory: Memory, { owned }: Workload, cause: WaitCause | undefined): void {
    if (cause === memory.wait?.cause) return;
    const written = readWaiting(owned);
    const age =
      written.for === cause && written.since !== undefined ? Math.max(0, this.parts.now() - written.since) : 0;
    memory.wait = cause && { cause, since: this.parts.uptime() - age };
  }

  /** Without a decision, it was a read that failed. */
  private async reportFailure(
    key: string,
    workload: Workload,
    decision: Decision | undefined,
    error: unknown,
    memory: Memory,
    ticket: number,
  ): Promise<void> {
    const { stages, announcer, writer, signal, now } = this.parts;
    const action = decision?.change?.action;
    const isDue = !decision || action === 'roll' || action === 'release';
    stages.report(
      key,
      !isDue ? decision.phase : isHeld(workload.owned) ? 'Held' : 'Pending',
      decision?.standing,
      ticket,
    );
    if (hasStatus(error, 404, 409) || signal.aborted) return;

    const failures = (memory.failures ??= { count: 0 });
    const isPastLimit = error instanceof LimitError;
    if (++failures.count < PERSISTENT_FAILURES && !isPastLimit && !hasStatus(error, 400, 403, 413, 422)) return;
    const cause = isPastLimit ? 'limit' : decision ? 'write' : 'read';
    const message = `swell ${isPastLimit ? 'leaves this workload alone, because' : 'will keep trying, but'} ${printable(messageOf(error))}`;
    if (memory.wait?.cause !== cause) failures.notice = undefined;
    failures.notice ??= { reason: failureReasons[cause], message };
    this.noteWait(memory, workload, cause);
    announcer.update(workload, [...(decision?.notices ?? []), failures.notice]);

    const before = readWaiting(workload.owned);
    if (!writer || !isDue || before.for === cause || workload.owned.record === undefined) return;
    const owned = {
      ...workload.owned,
      waiting: writeWaiting(waitingFor(before, cause, message, now()), workload.owned.waiting),
    };
    // Whatever refuses the rollout may well refuse this too, and then the Event and the metric have to do.
    await checkNote(writer, workload, owned, memory.notes)
      .then((safety) => (safety === 'unsafe' ? undefined : this.write(workload, writer.setFields(workload, owned))))
      .catch(() => undefined);
  }
}
