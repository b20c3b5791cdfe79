import { shortHash } from '../../lib/short-hash.ts';
import { parseTime } from '../../lib/time.ts';
import { Annotation, HOLD_SCHEDULER, Label } from './names.ts';
import type { ContainerStatus, PodCondition, PodObject } from './objects.ts';

export interface Container {
  name: string;
  /** Unset while it waits to start, or to start again. */
  startedAt?: number;
  /** An init container that has finished counts as ready. */
  ready: boolean;
  isRunning: boolean;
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
  /** The hash by which its controller tells one template from another. */
  revision?: string;
  /** A digest of its containers, without what they take from ConfigMaps, Secrets and volumes. */
  program: string;
  held: boolean;
  node?: string;
  createdAt: number;
  /** When a kubelet took it on. */
  startedAt?: number;
  /** One of these two is set once a kubelet has reported on it. */
  readySince?: number;
  unreadySince?: number;
  /** A readiness gate whose condition is not true. */
  closedGate?: string;
  containers: Container[];
}

function containerOf({ name = '', ready = false, restartCount = 0, state, lastState }: ContainerStatus): Container {
  return {
    name,
    startedAt: parseTime((state?.running ?? state?.terminated)?.startedAt),
    ready,
    isRunning: state?.running !== undefined,
    restarts: restartCount,
    waitingReason: state?.waiting?.reason,
    exitCode: (state?.terminated ?? lastState?.terminated)?.exitCode,
  };
}

function programOf(spec: PodObject['spec']): string {
  const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
  return shortHash(
    JSON.stringify(containers, (key, value: unknown) =>
      key === 'envFrom' || key === 'valueFrom' || key === 'volumeMounts' ? undefined : value,
    ),
  );
}

export function slimPod({ metadata, spec, status }: PodObject): Pod {
  const conditionOf = (type: string): PodCondition | undefined => status?.conditions?.find((one) => one.type === type);
  const ready = conditionOf('Ready');
  const since = ready && (parseTime(ready.lastTransitionTime) ?? 0);
  return {
    name: metadata?.name ?? '',
    uid: metadata?.uid ?? '',
    version: Number(metadata?.resourceVersion),
    stamp: metadata?.annotations?.[Annotation.stamp],
    pins: metadata?.annotations?.[Annotation.pins],
    pinned: metadata?.labels?.[Label.pinned] === 'applied',
    revision: metadata?.labels?.['controller-revision-hash'] ?? metadata?.labels?.['pod-template-hash'],
    program: programOf(spec),
    held: spec?.schedulerName === HOLD_SCHEDULER,
    node: spec?.nodeName,
    createdAt: parseTime(metadata?.creationTimestamp) ?? 0,
    startedAt: parseTime(status?.startTime),
    readySince: ready?.status === 'True' ? since : undefined,
    unreadySince: ready?.status === 'True' ? undefined : since,
    closedGate: spec?.readinessGates?.find(({ conditionType }) => conditionOf(conditionType)?.status !== 'True')
      ?.conditionType,
    containers: [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].map(containerOf),
  };
}

export function isReady({ readySince }: Pod): boolean {
  return readySince !== undefined;
}

export function isActive({ metadata, status }: PodObject): boolean {
  return !metadata?.deletionTimestamp && status?.phase !== 'Succeeded' && status?.phase !== 'Failed';
}

/** When its containers read their configuration: as each started, or failing that as the pod was created. */
export function startTimes({ containers, createdAt }: Pod): number[] {
  return containers.length > 0 ? containers.map(({ startedAt }) => startedAt ?? createdAt) : [createdAt];
}
