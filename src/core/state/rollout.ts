import { asObject, parseJsonObject } from '../../lib/json.ts';
import { parseTime } from '../../lib/time.ts';
import type { ChildChange } from '../decide/compare.ts';
import type { OwnedFields } from '../model/owned-fields.ts';
import type { Workload } from '../model/workload.ts';

const outcomes = ['complete', 'failed', 'superseded'] as const;

/** The latest config rollout, kept on the workload so that a new leader can follow it to its end. */
export interface RolloutState {
  /** The children that changed, each with what the record said of it before. */
  from: Record<string, string>;
  /** Unset when the webhook began it: a patch must not depend on the clock, so the reconciler fills this in. */
  started?: number;
  /** The last progress seen, for kinds that need swell's deadline. */
  progress?: { at: number; generation: number; pods: number };
  /** `superseded`: its pods came up only after the content had changed again. */
  outcome?: (typeof outcomes)[number];
}

const MAX_NAMED_CHILDREN = 10;

export function beginRollout(changes: readonly ChildChange[], started?: number): RolloutState {
  const named = changes.slice(0, MAX_NAMED_CHILDREN);
  return { from: Object.fromEntries(named.map(({ label, was }) => [label, was ?? ''])), started };
}

/** Nothing if it is damaged or belongs to another stamp, as it does after `kubectl rollout undo`. */
export function readRollout({ rollout, stamp }: OwnedFields): RolloutState | undefined {
  const json = parseJsonObject(rollout);
  const from = asObject(json?.from);
  if (!json || !from || json.stamp !== stamp?.slice(0, 16)) return undefined;
  const progress = asObject(json.progress);
  const at = parseTime(progress?.at);
  return {
    from: from as Record<string, string>,
    started: parseTime(json.started),
    progress:
      at === undefined ? undefined : { at, generation: Number(progress?.generation), pods: Number(progress?.pods) },
    outcome: outcomes.find((outcome) => outcome === json.outcome),
  };
}

export function writeRollout({ from, started, progress, outcome }: RolloutState, stamp: string | undefined): string {
  return JSON.stringify({
    stamp: stamp?.slice(0, 16),
    from,
    started: started === undefined ? undefined : new Date(started),
    progress: progress && { ...progress, at: new Date(progress.at) },
    outcome,
  });
}

export function isUnfinished(rollout: RolloutState | undefined): rollout is RolloutState {
  return rollout !== undefined && (rollout.outcome ?? 'failed') === 'failed';
}

/** Whether it takes up one of the places that `--max-in-flight` allows. */
export function isInFlight({ owned, progress, deleting }: Workload): boolean {
  if (owned.rollout === undefined || deleting || progress.state === 'stale') return false;
  const rollout = readRollout(owned);
  return rollout !== undefined && rollout.outcome === undefined;
}
