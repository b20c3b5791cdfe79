import { asMap, asObject, asString, asStrings, parseJsonObject } from '../../lib/json.ts';
import { parseTime } from '../../lib/time.ts';
import type { ChildChange } from '../decide/compare.ts';
import type { OwnedFields } from '../workload/owned-fields.ts';
import type { Workload } from '../workload/workload.ts';

const outcomes = ['complete', 'failed', 'superseded'] as const;

export interface ChangeSummary {
  keys?: string[];
  /** The field manager that wrote the change. */
  by?: string;
}

/** The time in which a rollout's pods have to stay available. */
export interface Bake {
  /** When the rollout was first done, and when its pods were last disturbed. */
  first: number;
  since: number;
  length: number;
  /** The latest time in the pods' statuses then, and their restarts. Comparing these needs no two clocks to agree. */
  mark: number;
  restarts: number;
}

/** What a rollback restores. */
export interface LastGood {
  stamp?: string;
  pins: string;
  /** The record's entries. */
  children: Record<string, string>;
  /** The digest of the rest of the template. Once a user changes that, there is nothing to go back to. */
  template: string;
}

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
  changes?: Record<string, ChangeSummary>;
  /** It restores an earlier template, so it is neither judged nor rolled back. */
  goesBack?: 'rollback' | 'undo';
  bake?: Bake;
  /** Set once it is complete, if it had to bake. False if it had no pods to do so. */
  baked?: boolean;
  /** Why a rollout that is judged has failed. */
  failure?: string;
  /** Configuration cannot have caused that. */
  blameless?: boolean;
  good?: LastGood;
  /** How many rollouts in a row, with this one, were for what its own pods seem to have written. */
  echoes?: number;
  /** Set for a custom kind whose status had counts when this began. */
  counted?: boolean;
}

const MAX_NAMED_CHILDREN = 10;
const MAX_NAMED_KEYS = 10;

export function beginRollout(changes: readonly ChildChange[], started?: number): RolloutState {
  const named = changes.slice(0, MAX_NAMED_CHILDREN);
  return {
    from: Object.fromEntries(named.map(({ label, was }) => [label, was ?? ''])),
    started,
    changes: Object.fromEntries(
      named.map(({ label, keys, by }) => [label, { keys: keys.slice(0, MAX_NAMED_KEYS), by }]),
    ),
  };
}

export function parseChangeSummaries(value: unknown): Record<string, ChangeSummary> {
  return Object.fromEntries(
    [...asMap(value, asObject)].map(([label, { keys, by }]) => [label, { keys: asStrings(keys), by: asString(by) }]),
  );
}

function parseBake(json: Record<string, unknown> = {}): Bake | undefined {
  const [first, since, mark] = [json.first, json.since, json.mark].map(parseTime);
  if (first === undefined || since === undefined || mark === undefined) return undefined;
  return { first, since, mark, length: Number(json.length) || 0, restarts: Number(json.restarts) || 0 };
}

function parseLastGood(json: Record<string, unknown> = {}): LastGood | undefined {
  const [stamp, pins, template] = [json.stamp, json.pins, json.template].map(asString);
  if (pins === undefined || template === undefined) return undefined;
  return { stamp, pins, template, children: Object.fromEntries(asMap(json.children, asString)) };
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
    changes: json.changes === undefined ? undefined : parseChangeSummaries(json.changes),
    goesBack: (['rollback', 'undo'] as const).find((way) => way === json.goesBack),
    bake: parseBake(asObject(json.bake)),
    baked: typeof json.baked === 'boolean' ? json.baked : undefined,
    failure: asString(json.failure),
    counted: json.counted === true || undefined,
    blameless: json.blameless === true || undefined,
    good: parseLastGood(asObject(json.good)),
    echoes: Number(json.echoes) || undefined,
  };
}

export function writeRollout(rollout: RolloutState, stamp: string | undefined): string {
  const { from, started, progress, outcome, changes, goesBack, bake, baked, failure, blameless, good } = rollout;
  return JSON.stringify({
    stamp: stamp?.slice(0, 16),
    from,
    started: started === undefined ? undefined : new Date(started),
    progress: progress && { ...progress, at: new Date(progress.at) },
    outcome,
    changes,
    goesBack,
    bake: bake && {
      first: new Date(bake.first),
      since: new Date(bake.since),
      length: bake.length,
      mark: new Date(bake.mark),
      restarts: bake.restarts,
    },
    baked,
    failure,
    blameless,
    echoes: rollout.echoes,
    counted: rollout.counted,
    good: good && { stamp: good.stamp, pins: good.pins, template: good.template, children: good.children },
  });
}

export function isUnfinished(rollout: RolloutState | undefined): rollout is RolloutState {
  return rollout !== undefined && (rollout.outcome ?? 'failed') === 'failed';
}

/** Whether it takes up one of the places that `--max-in-flight` allows. */
export function isInFlight({ owned, progress, deleting }: Workload): boolean {
  if (owned.rollout === undefined || deleting || progress.state === 'stale') return false;
  const rollout = readRollout(owned);
  return rollout !== undefined && rollout.outcome === undefined && !rollout.bake;
}
