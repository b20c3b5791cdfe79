import type { Logger } from 'pino';
import { rowOf } from '../cluster/known-kinds.ts';
import { eventsFor, type Warned } from '../cluster/object-warnings.ts';
import { objectKind } from '../core/workload/kinds.ts';
import { eventTypes, type Notice } from '../core/workload/names.ts';
import { workloadKey, type Workload } from '../core/workload/workload.ts';
import type { EventRecorder } from '../kube/events.ts';
import { printable } from '../lib/text.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import type { Notifier } from './notify/notifier.ts';

export interface Audience {
  log: Logger;
  metrics: Metrics;
  /** Unset in a dry run. */
  recorder?: EventRecorder;
  notifier: Notifier;
}

/** Tells people: a log line, an Event, and for a rollout's milestones a metric and a notification. */
export class Announcer {
  private readonly audience: Audience;
  private readonly standing = new Map<string, string[]>();

  constructor(audience: Audience) {
    this.audience = audience;
  }

  announce(workload: Workload, notice: Notice, lasting = false): void {
    const { log, metrics, recorder, notifier } = this.audience;
    const { reason, milestone } = notice;
    const message = printable(notice.message);
    const { kind, namespace, name, uid } = workload.standsFor ?? workload;
    const type = eventTypes[reason];
    log[type === 'Warning' ? 'warn' : 'info']({ workload: workloadKey(workload), reason }, message);
    if (!recorder) return;

    const object = { apiVersion: rowOf(kind).apiVersion, kind: objectKind(kind), namespace, name, uid };
    const recorded = recorder.record({ object, type, reason, message, lasting });
    if (!milestone) return;
    const tell = (): void => {
      metrics.rollouts.inc({ kind, step: milestone.step });
      for (const warning of notifier.send(object, workload.inNamespace, { ...notice, message }))
        this.announce(workload, warning, true);
    };
    // For a lasting state, the Event is the only sign that an earlier leader has told people already.
    if (!lasting) tell();
    else {
      void recorded.then((isNew) => {
        if (isNew) tell();
      });
    }
  }

  /** Announces those of a workload's lasting notices that were not there the last time. */
  update(workload: Workload, notices: readonly Notice[]): void {
    const key = workloadKey(workload);
    const before = this.standing.get(key);
    const ids = notices.map(({ reason, message }) => workload.uid + reason + message);
    if (ids.length > 0) this.standing.set(key, ids);
    else this.standing.delete(key);
    notices.forEach((notice, index) => {
      if (!before?.includes(ids[index] ?? '')) this.announce(workload, notice, true);
    });
  }

  warnAbout(warned: Warned): void {
    const { log, recorder } = this.audience;
    for (const event of eventsFor(warned)) {
      const { object, reason, message } = event;
      log.warn({ object: [object.kind, object.namespace, object.name].join('/'), reason }, message);
      void recorder?.record(event);
    }
  }

  forget(key: string): void {
    this.standing.delete(key);
  }
}
