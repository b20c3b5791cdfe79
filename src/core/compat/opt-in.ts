import type { NameMatcher } from '../../lib/name-patterns.ts';
import type { ChildKind, NamesIn } from '../model/child.ts';
import type { Workload } from '../model/workload.ts';
import type { Options } from '../policy/options.ts';
import type { Trigger } from '../policy/references.ts';
import { readReloader } from './reloader.ts';
import { readWave } from './wave.ts';

/** What a workload's opt-in asks for, whichever controller it was written for. */
export interface OptIn {
  triggers: Trigger[];
  /** For each kind, the names that count without being listed. */
  patterns: Partial<Record<ChildKind, NameMatcher>>;
  mayHold: boolean;
  /** Its template always has a stamp. Otherwise it is adopted as it is, and gets one with its first change. */
  needsStamp: boolean;
}

/** If both ask, their triggers add up, and Wave's rules apply. */
export function readOptIn(
  workload: Workload,
  options: Options,
  namesIn: NamesIn,
  problems: string[],
): OptIn | undefined {
  // Of a pair that is joined by `workloadRef`, this is the half that swell does not write to.
  if (workload.workloadRef) return undefined;
  const wave = readWave(workload, problems);
  const reloader = options.reloader ? readReloader(workload, options, namesIn, problems) : undefined;
  if (!wave || !reloader) return wave ?? reloader;
  return { ...wave, triggers: [...wave.triggers, ...reloader.triggers], patterns: reloader.patterns };
}
