import type { Comparison } from '../../content/compare.ts';
import type { Situation } from '../../content/situation.ts';
import type { Pod } from '../../workload/pod.ts';
import type { Baseline, Failure, Rollout, Running } from '../state.ts';

/** A running rollout, and all that a check may look at. */
export interface Trial {
  situation: Situation;
  /** The live content, compared with what the template stands for. */
  live: Comparison;
  rollout: Rollout;
  status: Running;
  baseline: Baseline;
  /**
   * The pods with the rollout's content, but for those whose trouble has another cause. It is empty unless the workload
   * is pinned or staged, and unset if the pods cannot be seen.
   */
  pods: readonly Pod[] | undefined;
  /** The rollout has reached every pod that can run, and those are available. */
  isOut: boolean;
  /** When the rollout counts as failed, if it gets no further. */
  deadline: number;
  /** Unset if it need not bake. */
  bakeTime?: number;
}

/** `until` is when to look again, even if nothing happens. */
export type Finding = { until?: number } & (
  | { is: 'pass' }
  /** `needsPerson`: the old pods stay until somebody does something. */
  | { is: 'wait'; reason: string; needsPerson?: boolean }
  /** The rollout waits, and nothing is rejected. */
  | { is: 'cannot tell'; reason: string }
  | ({ is: 'fail' } & Failure)
);

export type Check = (trial: Trial) => Finding;

export const PASS: Finding = { is: 'pass' };
