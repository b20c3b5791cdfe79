import type { KubeObject, WorkloadObject } from './objects.ts';
import {
  argoRolloutProgress,
  daemonSetProgress,
  deploymentProgress,
  statefulSetProgress,
  type Progress,
} from './progress.ts';

export type WorkloadKind = 'Deployment' | 'StatefulSet' | 'DaemonSet' | 'Rollout';

/** All that differs between kinds of workload. */
export interface KindRow {
  kind: WorkloadKind;
  apiVersion: string;
  plural: string;
  short: string;
  webhookPath: string;
  progress: (object: WorkloadObject) => Progress;
  /** It owns its pods directly, so a held pod that is deleted is made anew from the released template. */
  ownsPods?: boolean;
  /** Its own controller declares a rollout failed; the others need swell's deadline. */
  failsItself?: boolean;
  /** Whether it waits for an unready pod before it replaces the next. */
  isOrdered?: (object: WorkloadObject) => boolean;
  /** Set on a custom resource, whose CRD may be missing: the flag that turns it on. */
  flag?: string;
  /** It has `spec.restartAt`, and may take its template from a Deployment by `workloadRef`. */
  isArgo?: boolean;
}

function kindRow(apiVersion: string, kind: WorkloadKind, short: string, progress: KindRow['progress']): KindRow {
  const word = kind.toLowerCase();
  const webhookPath = `/mutate-${apiVersion.replace(/[./]/g, '-')}-${word}`;
  return { kind, apiVersion, plural: `${word}s`, short, webhookPath, progress };
}

export const kinds: Readonly<Record<WorkloadKind, KindRow>> = {
  Deployment: { ...kindRow('apps/v1', 'Deployment', 'deploy', deploymentProgress), failsItself: true },
  StatefulSet: {
    ...kindRow('apps/v1', 'StatefulSet', 'sts', statefulSetProgress),
    ownsPods: true,
    isOrdered: ({ spec }) => spec?.podManagementPolicy !== 'Parallel' && spec?.updateStrategy?.type !== 'OnDelete',
  },
  DaemonSet: { ...kindRow('apps/v1', 'DaemonSet', 'ds', daemonSetProgress), ownsPods: true },
  Rollout: {
    ...kindRow('argoproj.io/v1alpha1', 'Rollout', 'ro', argoRolloutProgress),
    failsItself: true,
    flag: '--argo-rollouts',
    isArgo: true,
  },
};

export function enabledKinds(argoRollouts: boolean): KindRow[] {
  return Object.values(kinds).filter(({ isArgo }) => argoRollouts || !isArgo);
}

export function kindOf(object: KubeObject, among: readonly KindRow[] = Object.values(kinds)): KindRow | undefined {
  return among.find((row) => row.kind === object.kind && row.apiVersion === object.apiVersion);
}
