import { ReloaderAnnotation } from '../model/names.ts';
import type { Options } from '../policy/options.ts';
import type { Workload } from '../model/workload.ts';

/** Reloader's `restart` strategy: `spec.restartAt` replaces the pods, and the template stays as it is. */
export function restartsInPlace(workload: Workload, options: Options): boolean {
  return (
    options.reloader && workload.kind === 'Rollout' && workload.annotations[ReloaderAnnotation.strategy] === 'restart'
  );
}

/**
 * Joins a Rollout to the Deployment that its `workloadRef` names, so that the pair is one workload and rolls once.
 *
 * A stamp has to go on the Deployment's template, and the record in the same write, so the Deployment takes on the
 * Rollout's annotations and status. With the `restart` strategy both writes go to the Rollout instead.
 */
export function link(
  deployment: Workload,
  rollout: Workload,
  options: Options,
): { Deployment: Workload; Rollout: Workload } {
  const annotations = { ...deployment.annotations, ...rollout.annotations };
  const caughtUp = (rollout.workloadRef?.observedGeneration ?? 0) >= deployment.generation;
  const progress = caughtUp ? rollout.progress : { ...rollout.progress, state: 'unobserved' as const };
  if (restartsInPlace(rollout, options)) {
    const { podReferences, templateAnnotations } = deployment;
    return {
      Deployment: { ...deployment, workloadRef: rollout.workloadRef },
      Rollout: { ...rollout, annotations, podReferences, templateAnnotations, progress, workloadRef: undefined },
    };
  }
  const { kind, namespace, name, uid, progressDeadline } = rollout;
  return {
    Deployment: { ...deployment, annotations, progress, progressDeadline, standsFor: { kind, namespace, name, uid } },
    Rollout: rollout,
  };
}
