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
  /** Whether it may wait for ever on an unready pod that its new template would fix. */
  waitsForReady?: (object: WorkloadObject) => 'always' | 'maybe' | undefined;
  /** Whether old and new pods run side by side, and so may share a node. */
  overlaps?: (object: WorkloadObject) => boolean;
  /** Whether pods would go on being made from its first template, so that a hold could never be released. */
  keepsFirstTemplate?: (object: WorkloadObject) => boolean;
  /** The kind that keeps its earlier templates. Without one, swell could not tell an undo, and does not pin it. */
  revisionKind?: 'ReplicaSet' | 'ControllerRevision';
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
  Deployment: {
    ...kindRow('apps/v1', 'Deployment', 'deploy', deploymentProgress),
    revisionKind: 'ReplicaSet',
    failsItself: true,
    overlaps: ({ spec }) => spec?.strategy?.type !== 'Recreate',
  },
  StatefulSet: {
    ...kindRow('apps/v1', 'StatefulSet', 'sts', statefulSetProgress),
    revisionKind: 'ControllerRevision',
    ownsPods: true,
    // A parallel one waits too, if the cluster has the feature MaxUnavailableStatefulSet.
    waitsForReady: ({ spec }) =>
      spec?.updateStrategy?.type === 'OnDelete'
        ? undefined
        : spec?.podManagementPolicy === 'Parallel'
          ? 'maybe'
          : 'always',
    keepsFirstTemplate: ({ spec }) => (spec?.updateStrategy?.rollingUpdate?.partition ?? 0) > 0,
  },
  DaemonSet: {
    ...kindRow('apps/v1', 'DaemonSet', 'ds', daemonSetProgress),
    revisionKind: 'ControllerRevision',
    ownsPods: true,
  },
  Rollout: {
    ...kindRow('argoproj.io/v1alpha1', 'Rollout', 'ro', argoRolloutProgress),
    failsItself: true,
    overlaps: () => true,
    keepsFirstTemplate: ({ spec }) => Boolean(spec?.strategy?.blueGreen ?? spec?.strategy?.canary?.steps?.length),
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
