import type { Comparison } from '../../content/compare.ts';
import type { Situation } from '../../content/situation.ts';
import type { Due } from '../due.ts';
import type { Leader } from '../leader.ts';
import type { State } from '../state.ts';
import type { Wait } from '../wait.ts';
import type { Wanted } from '../wanted.ts';

/** A rollout that is due, and all that a gate may look at. */
export interface Departure {
  situation: Situation;
  state: State;
  live: Comparison;
  wanted: Wanted;
  due: Due;
  leader: Leader;
}

/** Nothing if the rollout may pass. */
export type Gate = (departure: Departure) => Wait | undefined;
