import { asObjects, asString, parseJsonObject } from '../../lib/json.ts';
import { formatTime, parseTime } from '../../lib/time.ts';
import type { OwnedFields } from '../workload/owned-fields.ts';
import { parseChangeSummaries, readRollout, type ChangeSummary } from './rollout.ts';

/** One config rollout, as `swell history` shows it. */
export interface ConfigRevision {
  number: number;
  started?: number;
  /** By label. */
  changes: Record<string, ChangeSummary>;
  /** Unset while it is under way, and for the template that was there before the first rollout. */
  outcome?: string;
  failure?: string;
  goesBack?: string;
  pins?: string;
}

const MAX_REVISIONS = 10;
const MAX_BYTES = 8192;

function readEarlier({ revisions }: OwnedFields): ConfigRevision[] {
  return asObjects(parseJsonObject(revisions)?.earlier).map((json) => ({
    number: Number(json.number) || 0,
    started: parseTime(json.started),
    changes: parseChangeSummaries(json.changes),
    outcome: asString(json.outcome),
    failure: asString(json.failure),
    goesBack: asString(json.goesBack),
    pins: asString(json.pins),
  }));
}

/** Oldest first. The last is the template's own, unless that came from no config rollout and has no pins. */
export function readRevisions(owned: OwnedFields): ConfigRevision[] {
  const earlier = readEarlier(owned);
  const rollout = readRollout(owned);
  if (!rollout && owned.pins === undefined) return earlier;
  const { started, from = {}, changes, outcome, failure, goesBack } = rollout ?? {};
  const named = Object.fromEntries(Object.keys(from).map((label) => [label, changes?.[label] ?? {}]));
  return [
    ...earlier,
    {
      number: (earlier.at(-1)?.number ?? 0) + 1,
      started,
      changes: named,
      outcome,
      failure,
      goesBack,
      pins: owned.pins,
    },
  ];
}

/** The annotation once the template's own revision is over. */
export function closeRevision(owned: OwnedFields, outcome?: 'rolled-back'): string | undefined {
  const revisions = readRevisions(owned);
  const last = revisions.at(-1);
  if (!last || (owned.pins === undefined && !readRollout(owned))) return owned.revisions;
  last.outcome = outcome ?? last.outcome ?? (readRollout(owned) && 'superseded');
  const earlier = revisions.slice(1 - MAX_REVISIONS).map((one) => ({ ...one, started: formatTime(one.started) }));
  while (earlier.length > 1 && JSON.stringify(earlier).length > MAX_BYTES) earlier.shift();
  return JSON.stringify({ earlier });
}
