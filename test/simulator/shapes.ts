import type { Json } from '../../scripts/control-plane/api.ts';
import { configMapKey, PINNED } from '../fixtures/manifests.ts';
import type { AppShape } from './app.ts';
import { Cluster } from './cluster.ts';

// The workloads that most tests begin with, and the outcomes that most end with.

export const RECREATE = { strategy: { type: 'Recreate' } };
export const PARALLEL = { podManagementPolicy: 'Parallel' };
/** With the default of one, a DaemonSet's rollout never gets past a broken node. */
export const TWO_AT_A_TIME = {
  updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: 2 } },
};

export const ONLY_KEY_A = { container: { envFrom: [], env: [configMapKey('web-config', 'a')] } };

export const everyShape: [name: string, kind: string, spec: Json][] = [
  ['Deployment', 'Deployment', {}],
  ['Recreate Deployment', 'Deployment', RECREATE],
  ['StatefulSet', 'StatefulSet', {}],
  ['parallel StatefulSet', 'StatefulSet', PARALLEL],
  ['DaemonSet', 'DaemonSet', {}],
];

/** What `runsOn` gives for three Ready pods. */
export const all = (value: string) => [value, value, value];
export const currentOn = (value: string) => ({ phase: 'Current', runsOn: all(value) });
export const TAKEN_BACK = { phase: 'RolledBack', runsOn: all('1') };

/** A new cluster with one workload. */
export function deploy(kind: string, shape: AppShape = {}, options?: ConstructorParameters<typeof Cluster>[0]) {
  const cluster = new Cluster(options);
  return { cluster, app: cluster.deploy(kind, shape) };
}

export const deployPinned: typeof deploy = (kind, shape, options) =>
  deploy(kind, { ...shape, annotations: { ...PINNED, ...shape?.annotations } }, options);
