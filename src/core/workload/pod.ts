import { parseTime } from '../../lib/time.ts';
import { kindOf, knownKinds } from './kinds.ts';
import { Annotation, HOLD_SCHEDULER, Label } from './names.ts';
import type { ContainerStatus, PodObject } from './objects.ts';
import { workloadKey } from './workload.ts';

export interface Container {
  name: string;
  /** Unset while it waits to start, or to start again. */
  startedAt?: number;
  ready: boolean;
  restarts: number;
  waitingReason?: string;
  exitCode?: number;
}

/** What a decision needs of a pod. */
export interface Pod {
  name: string;
  uid: string;
  version: number;
  stamp?: string;
  pins?: string;
  /** The Pod webhook has swapped in its snapshots. */
  pinned: boolean;
  revision?: string;
  held: boolean;
  createdAt: number;
  readySince?: number;
  containers: Container[];
}

function containerOf({ name = '', ready = false, restartCount = 0, state, lastState }: ContainerStatus): Container {
  return {
    name,
    startedAt: parseTime((state?.running ?? state?.terminated)?.startedAt),
    ready,
    restarts: restartCount,
    waitingReason: state?.waiting?.reason,
    exitCode: (state?.terminated ?? lastState?.terminated)?.exitCode,
  };
}

export function slimPod({ metadata, spec, status }: PodObject): Pod {
  const ready = status?.conditions?.find((condition) => condition.type === 'Ready' && condition.status === 'True');
  return {
    name: metadata?.name ?? '',
    uid: metadata?.uid ?? '',
    version: Number(metadata?.resourceVersion),
    stamp: metadata?.annotations?.[Annotation.stamp],
    pins: metadata?.annotations?.[Annotation.pins],
    pinned: metadata?.labels?.[Label.pinned] === 'applied',
    revision: metadata?.labels?.['controller-revision-hash'],
    held: spec?.schedulerName === HOLD_SCHEDULER,
    createdAt: parseTime(metadata?.creationTimestamp) ?? 0,
    readySince: ready && (parseTime(ready.lastTransitionTime) ?? 0),
    containers: [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].map(containerOf),
  };
}

export function isActive({ metadata, status }: PodObject): boolean {
  return !metadata?.deletionTimestamp && status?.phase !== 'Succeeded' && status?.phase !== 'Failed';
}

/** The workloads that may own the pod. A ReplicaSet is named after its owner, but does not say of which kind that is. */
export function ownerKeys({ metadata }: PodObject): string[] {
  const owner = metadata?.ownerReferences?.find(({ controller }) => controller);
  if (!owner) return [];
  const namespace = metadata?.namespace ?? '';
  const direct = kindOf(owner);
  if (direct) return [workloadKey({ kind: direct.kind, namespace, name: owner.name })];
  const name = owner.name.replace(/-[^-]*$/, '');
  return knownKinds()
    .filter(
      (row) => !row.ownsPods && (owner.kind === 'ReplicaSet' || (row.custom && owner.kind === 'ReplicationController')),
    )
    .map(({ kind }) => workloadKey({ kind, namespace, name }));
}

/** When its containers read their configuration: as each started, or failing that as the pod was created. */
export function startTimes({ containers, createdAt }: Pod): number[] {
  return containers.length > 0 ? containers.map(({ startedAt }) => startedAt ?? createdAt) : [createdAt];
}
