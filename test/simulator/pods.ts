import type { Json } from '../../scripts/control-plane/api.ts';
import { isReady } from '../fixtures/manifests.ts';
import type { Store } from './store.ts';

// What the three workload controllers know about pods.

/** What a controller is given for one pass. */
export interface Pass {
  store: Store;
  nodes: string[];
  /** Asks for another pass at that time, even if nothing changes. */
  wakeAt: (time: number) => void;
}

export const isTerminating = (pod: Json) => pod.metadata.deletionTimestamp !== undefined;
export const hasFailed = (pod: Json) => pod.status.phase === 'Failed';
export const isActive = (pod: Json) => !isTerminating(pod) && !hasFailed(pod);
export const revisionOf = (pod: Json): string => pod.metadata.labels['controller-revision-hash'];

export function isAvailable({ store, wakeAt }: Pass, pod: Json, { spec }: Json) {
  if (!isReady(pod)) return false;
  const { lastTransitionTime } = pod.status.conditions.find(({ type }) => type === 'Ready');
  const from = Date.parse(lastTransitionTime) + (spec.minReadySeconds ?? 0) * 1000;
  if (from > store.clock.now) wakeAt(from);
  return from <= store.clock.now;
}

export function controlledBy({ apiVersion, kind, metadata: { name, uid } }: Json) {
  return [{ apiVersion, kind, name, uid, controller: true }];
}

/** A number of pods that may be given as a percentage. */
export function podCount(value: number | string, total: number, round: (exact: number) => number) {
  return typeof value === 'number' ? value : round((parseInt(value) * total) / 100);
}

const created = new WeakMap<Store, number>();

export function createPod(
  store: Store,
  owner: Json,
  { metadata, spec }: Json,
  { name, revision, nodeName }: { name?: string; revision?: string; nodeName?: string } = {},
) {
  const count = (created.get(store) ?? 0) + 1;
  created.set(store, count);
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: name ?? `${owner.metadata.name}-p${count}`,
      labels: {
        ...metadata.labels,
        ...(revision
          ? { 'controller-revision-hash': revision }
          : { 'pod-template-hash': owner.metadata.name.split('-').at(-1) }),
      },
      annotations: metadata.annotations,
      ownerReferences: controlledBy(owner),
    },
    spec: nodeName === undefined ? spec : { ...spec, affinity: onlyOn(nodeName) },
    status: { phase: 'Pending' },
  };
  return store.write(pod, 'kube-controller-manager');
}

function onlyOn(node: string) {
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] }];
  return { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
}

/** The node that a DaemonSet has made this pod for. */
export function targetNodeOf({ spec }: Json): string | undefined {
  const required = spec.affinity?.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution;
  return required?.nodeSelectorTerms[0].matchFields[0].values[0];
}
