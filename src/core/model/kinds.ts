import type { KubeObject, WorkloadObject } from './objects.ts';
import {
  argoRolloutProgress,
  daemonSetProgress,
  deploymentProgress,
  statefulSetProgress,
  type Progress,
} from './progress.ts';

export type WorkloadKind = 'Deployment' | 'StatefulSet' | 'DaemonSet' | 'Rollout';

export interface KindRow {
  kind: WorkloadKind;
  apiVersion: string;
  plural: string;
  short: string;
  webhookPath: string;
  /** It owns its pods directly, so a held pod that is deleted is made anew from the released template. */
  ownsPods: boolean;
  /** Its own controller declares a rollout failed; the others need swell's deadline. */
  failsItself: boolean;
  progress: (object: WorkloadObject) => Progress;
}

export const kinds: Readonly<Record<WorkloadKind, KindRow>> = {
  Deployment: {
    kind: 'Deployment',
    apiVersion: 'apps/v1',
    plural: 'deployments',
    short: 'deploy',
    webhookPath: '/mutate-apps-v1-deployment',
    ownsPods: false,
    failsItself: true,
    progress: deploymentProgress,
  },
  StatefulSet: {
    kind: 'StatefulSet',
    apiVersion: 'apps/v1',
    plural: 'statefulsets',
    short: 'sts',
    webhookPath: '/mutate-apps-v1-statefulset',
    ownsPods: true,
    failsItself: false,
    progress: statefulSetProgress,
  },
  DaemonSet: {
    kind: 'DaemonSet',
    apiVersion: 'apps/v1',
    plural: 'daemonsets',
    short: 'ds',
    webhookPath: '/mutate-apps-v1-daemonset',
    ownsPods: true,
    failsItself: false,
    progress: daemonSetProgress,
  },
  Rollout: {
    kind: 'Rollout',
    apiVersion: 'argoproj.io/v1alpha1',
    plural: 'rollouts',
    short: 'ro',
    webhookPath: '/mutate-argoproj-io-v1alpha1-rollout',
    ownsPods: false,
    failsItself: true,
    progress: argoRolloutProgress,
  },
};

export function enabledKinds(argoRollouts: boolean): KindRow[] {
  return Object.values(kinds).filter((row) => argoRollouts || row.kind !== 'Rollout');
}

export function kindOf(object: KubeObject, among: readonly KindRow[]): KindRow | undefined {
  return among.find((row) => row.kind === object.kind && row.apiVersion === object.apiVersion);
}
