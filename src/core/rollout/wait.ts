import { wholeSecond } from '../../lib/time.ts';
import type { Notice, WaitCause } from '../workload/names.ts';
import type { NotedWait } from './state.ts';

/** What keeps a change from going out. */
export interface Wait {
  cause: WaitCause;
  /** It completes the sentence "The rollout is ...". */
  reason: string;
  /** The same without what changes while it lasts. */
  summary?: string;
  /** By the wall clock. */
  until?: number;
  /** The key of the workload that it waits for. */
  peer?: string;
  /** What to tell the owner, in place of `RolloutPending`. */
  notices?: Notice[];
}

/** Waits that end by themselves within moments are not written down, so that a fan-out costs no more writes. */
export function isBrief({ cause }: Wait): boolean {
  return cause === 'settle' || cause === 'turn';
}

/** The start of a wait stays as long as its cause does. */
export function noteWait(before: NotedWait | undefined, wait: NotedWait, now?: number): NotedWait {
  const since = wait.cause === before?.cause ? before.since : undefined;
  return { ...wait, since: since ?? (now ? wholeSecond(now) : undefined) };
}
