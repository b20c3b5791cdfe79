import type { Decision } from '../../core/decide/decision.ts';
import { isBefore, startedDuring } from '../../core/content/moment.ts';
import { isPinned } from '../../core/content/pins.ts';
import type { ChildId, ChildName } from '../../core/workload/child.ts';
import { isMount, isUpdatedInPlace, type PodReference } from '../../core/workload/pod-references.ts';
import type { Pod } from '../../core/workload/pod.ts';
import { workloadLabel, type Workload, type WorkloadName } from '../../core/workload/workload.ts';
import type { Reference } from '../../core/policy/references.ts';
import type { ResolvedReference } from '../../core/content/resolved-references.ts';
import { parsePins } from '../../core/content/pins.ts';
import { goesBack } from '../../core/rollout/state.ts';
import { readState } from '../../core/stored/codec.ts';
import { shellWord } from '../../lib/text.ts';
import { formatTime } from '../../lib/time.ts';
import type { AuditedPod } from './pods.ts';
import { lastWriteTo, type Write } from './writes.ts';

export interface StaleChild extends ChildName {
  /** `certain`: swell's record shows other content. `likely`: the child was written after the pods started. */
  certainty: 'certain' | 'likely';
  /** The kubelet updates a `file` in place, so the app may have reloaded it. Only a restart delivers the others. */
  via: 'environment' | 'subPath' | 'snapshot' | 'file';
  pods: string[];
  /** The earliest start among those pods, and the last write of the child, if it is there. */
  startedAt: string;
  changedAt: string | null;
  changedBy: string | null;
}

/** One workload, as `swell audit -o json` gives it. */
export interface AuditItem extends WorkloadName {
  /** Null if nothing is stale as far as the user may look. */
  stale: boolean | null;
  staleChildren: StaleChild[];
  /** What a new pod would lack. `keys` is empty if the whole child is gone. */
  missing: (ChildName & { keys: string[] })[];
  /** What the user may not read. */
  unknown: string[];
  children: ChildName[];
  /** `annotation`: it asks Wave, Reloader or swell for restarts, and has no record of swell's. */
  restartedBy: 'swell' | 'annotation' | null;
  fixes: string[];
}

export interface AuditSubject {
  workload: Workload;
  /** All that its pods read. */
  resolved: readonly ResolvedReference[];
  /** Set if it has a record that can be read. */
  decision?: Decision;
  asksForRestarts: boolean;
  /** Unset if the user may not list them. */
  pods?: readonly AuditedPod[];
  writesOf: (id: ChildId) => readonly Write[] | undefined;
}

/** What swell's record says of one child for one pod. Nothing if it does not know. */
function byRecord(
  { workload, decision }: AuditSubject,
  { label }: Reference,
  pod: Pod,
): 'same' | 'differs' | undefined {
  if (!decision) return undefined;
  const { current, rollout } = readState(workload);
  const entry = current.content?.get(label);
  if (!entry) return undefined;
  if (pod.stamp !== current.stamp) {
    const isReplaced = rollout && !goesBack(rollout) && rollout.changes.some((one) => one.label === label && one.from);
    return isReplaced ? 'differs' : undefined;
  }
  if (decision.changes.some((change) => change.label === label && change.how !== 'added')) return 'differs';
  const { exposure } = decision.memory;
  if (exposure?.children.includes(label) && !pod.pinned && startedDuring(pod, exposure)) return 'differs';
  // The entry leaves out what is excluded, and the notes say whether that has changed.
  if (entry.notes?.differsSince !== undefined) return 'differs';
  const isWhole = entry.state !== 'ignored' && !entry.notes?.unfiltered;
  return isWhole && !entry.notes?.assumed && !entry.notes?.replaced ? 'same' : undefined;
}

function viaOf(use: PodReference): StaleChild['via'] {
  return isMount(use) ? (isUpdatedInPlace(use) && !use.subPaths ? 'file' : 'subPath') : 'environment';
}

function staleChildOf(subject: AuditSubject, { reference, child }: ResolvedReference): StaleChild | undefined {
  const { kind, namespace, name, id } = reference;
  const found: {
    pod: string;
    startedAt: number;
    via: StaleChild['via'];
    isCertain: boolean;
    write?: Omit<Write, 'keys'>;
  }[] = [];
  for (const pod of child === 'unreadable' ? [] : (subject.pods ?? [])) {
    const verdict = byRecord(subject, reference, pod);
    const pin = pod.pinned && kind === 'ConfigMap' ? parsePins(pod.pins).get(name) : undefined;
    for (const use of verdict === 'same'
      ? []
      : pod.references.filter((one) => one.kind === kind && one.name === (pin ?? name))) {
      const write = typeof child === 'object' ? lastWriteTo(child, subject.writesOf(id), use.keys) : undefined;
      const isDrifted = subject.decision?.memory.exposure?.until !== undefined && verdict === 'differs';
      for (const { startedAt } of pod.containers.filter((container) => use.containers.includes(container.name))) {
        if (startedAt === undefined) continue;
        // A container that started after the write has the live content, unless it reads a snapshot.
        const isOlder = write ? isBefore(pod, startedAt, write) : verdict === 'differs';
        if (pin === undefined ? isOlder || isDrifted : verdict === 'differs')
          found.push({
            pod: pod.name,
            startedAt,
            via: pin === undefined ? viaOf(use) : 'snapshot',
            isCertain: verdict === 'differs',
            write,
          });
      }
    }
  }
  const worst = found.find(({ via }) => via !== 'file') ?? found[0];
  return (
    worst && {
      kind,
      namespace,
      name,
      certainty: found.some(({ isCertain }) => isCertain) ? 'certain' : 'likely',
      via: worst.via,
      pods: [...new Set(found.map(({ pod }) => pod))].sort(),
      startedAt: formatTime(found.reduce((first, { startedAt }) => Math.min(first, startedAt), Infinity)),
      changedAt: formatTime(worst.write?.time) ?? null,
      changedBy: worst.write?.manager ?? null,
    }
  );
}

function fixesFor(
  { workload, decision }: AuditSubject,
  { staleChildren, missing }: Pick<AuditItem, 'staleChildren' | 'missing'>,
): string[] {
  const where = `-n ${workload.namespace}`;
  // A restart would take down what still runs.
  if (missing.length > 0) {
    return missing.map(({ kind, name, keys }) => {
      const [word, object] = [kind.toLowerCase(), shellWord(name)];
      if (keys.length === 0)
        return `kubectl create ${kind === 'Secret' ? 'secret generic' : word} ${object} ${where} --from-env-file=FILE`;
      const values = Object.fromEntries(keys.map((key) => [key, 'VALUE']));
      return `kubectl patch ${word} ${object} ${where} -p ${shellWord(JSON.stringify({ [kind === 'Secret' ? 'stringData' : 'data']: values }))}`;
    });
  }
  if (staleChildren.length === 0) return [];
  if (decision && decision.phase !== 'Current') return [`swell status ${workloadLabel(workload)} ${where}`];
  const pods = [...new Set(staleChildren.flatMap((one) => one.pods))];
  if (workload.replacesNoPods) return [`kubectl delete pod ${where} ${pods.slice(0, 20).join(' ')}`];
  if (workload.row.isArgo) return [`kubectl argo rollouts restart ${workload.name} ${where}`];
  // kubectl refuses to restart a paused Deployment.
  const verbs = workload.paused ? ['resume', 'restart'] : ['restart'];
  return verbs.map((verb) => `kubectl rollout ${verb} ${workloadLabel(workload)} ${where}`);
}

export function audit(subject: AuditSubject): AuditItem {
  const { workload, resolved, pods, asksForRestarts } = subject;
  const nameOf = ({ reference: { kind, namespace, name } }: ResolvedReference): ChildName => ({
    kind,
    namespace,
    name,
  });
  const staleChildren = resolved.flatMap((one) => staleChildOf(subject, one) ?? []);
  const pins = parsePins(workload.owned.pins);
  // A pinned pod starts from its snapshot, whatever has become of the source.
  const missing = resolved
    .filter((one) => (one.missing ?? one.emptyMounts) && !isPinned(pins, one.reference.label))
    .map((one) => ({ ...nameOf(one), keys: one.missing?.keys ?? one.emptyMounts ?? [] }));
  const unknown = [
    ...(pods || resolved.length === 0 ? [] : ['its pods']),
    ...(workload.isOversized ? ['its template, which is too large'] : []),
    ...resolved.filter(({ child }) => child === 'unreadable').map(({ reference }) => reference.label),
  ];
  const { kind, namespace, name } = workload.standsFor ?? workload;
  return {
    kind,
    namespace,
    name,
    stale: staleChildren.length > 0 || (unknown.length > 0 ? null : false),
    staleChildren,
    missing,
    unknown,
    children: resolved.map(nameOf),
    restartedBy: workload.owned.record === undefined ? (asksForRestarts ? 'annotation' : null) : 'swell',
    fixes: fixesFor(subject, { staleChildren, missing }),
  };
}
